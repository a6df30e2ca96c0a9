import { MINUTE, SECOND, SimulatedFleet } from '../support/simulated-fleet.ts';
import { SimulatedMonitor } from '../support/simulated-monitor.ts';
import { seeded } from './random.ts';

// One seeded change, good or bad, in a simulated cluster where everything else that can happen does.

const BAD = ['crash', 'hang', 'oom', 'flap'];

/** Each is one event in one shop, and may return what ends it. */
const MISHAPS = {
  autoscale: (shop, { pick }) => void (shop.replicas = pick([1, 2, 3, 4, 6])),
  scaleAway(shop) {
    shop.replicas = 0;
    return () => (shop.replicas ||= 2);
  },
  evict: (shop, { next }) => void shop.pods.splice(Math.floor(next() * shop.pods.length), 1),
  drain(shop) {
    shop.pods = shop.pods.filter((_, index) => index % 2 === 1);
    shop.hasRoom = false;
    return () => (shop.hasRoom = true);
  },
  killNode(shop, { pick }, now) {
    const { life } = pick(shop.pods) ?? {};
    if (life) life.lostAt ??= now;
  },
  flap(shop, { pick, next }, now) {
    const { life } = pick(shop.pods) ?? {};
    if (life && !life.lostAt) life.blip = [now, now + next() * 40 * SECOND];
  },
  crashOnce(shop, { pick }, now) {
    const { life } = pick(shop.pods) ?? {};
    if (life?.outcome === 'runs' && !life.lostAt) life.crashedAt ??= now;
  },
  fillQuota(shop) {
    shop.quota = shop.pods.length;
    return () => (shop.quota = Infinity);
  },
  standAside(shop, { pick }) {
    shop.aside = pick(['Paused', 'Held']);
    return () => (shop.aside = undefined);
  },
  changeChecksum: (shop) => void shop.checksum++,
  releaseWell: (shop, _, now) => void (shop.image = `app:${now}`),
  releaseBadly(shop, { pick }) {
    const { image } = shop;
    shop.image = `app:${pick(['crash', 'hang', 'missing'])}`;
    return () => (shop.image = isBroken(image) ? 'app:1' : image);
  },
  goAway: ({ fleet }, { next }, now) => void (fleet.awayUntil = now + next() * 20 * MINUTE),
};

/** Each befalls the monitoring, or all shops at once. */
const MONITOR_MISHAPS = {
  goDown({ fleet: { monitor } }) {
    monitor.isDown = true;
    return () => (monitor.isDown = false);
  },
  restart: ({ fleet: { monitor } }) => monitor.restart(),
  outage({ fleet: { monitor } }) {
    monitor.hasOutage = true;
    return () => (monitor.hasOutage = false);
  },
};

/** One alert that every Pod of the first shop always has, and one that comes and goes in each shop. */
function addMonitor(fleet) {
  const monitor = new SimulatedMonitor(fleet);
  monitor.rules.push(
    {
      name: 'MemoryHigh',
      for: 0,
      labelsIn: ({ name, pods }) => (name === 'shop-0' ? pods.map(({ name: pod }) => ({ pod })) : []),
    },
    { name: 'Noisy', for: 0, labelsIn: () => (fleet.now % (6 * MINUTE) < 3 * MINUTE ? [{}] : []) },
  );
  fleet.run(7 * MINUTE);
}

const isBroken = (image) => /crash|hang|missing/.test(image);

function luckOf({ pick, next }) {
  const warmUpMs = pick([0, 5, 20, 150]) * next() * SECOND;
  return {
    warmUpMs,
    ...pick([
      {},
      {},
      { waitMs: next() * 3 * MINUTE },
      { waitMs: next() * 90 * SECOND, hiccup: pick(['pull', 'cache']) },
    ]),
  };
}

function fleetOf(random) {
  const { pick, chance } = random;
  const soak = pick(['1m', '1m', '5m']);
  const first = { name: 'staging', soak, namespaceSelector: { matchLabels: { name: 'shop-0' } } };
  const stages = [
    ...(chance(0.3) ? [first] : []),
    { name: 'prod', batches: [1, '50%'], soak, approval: chance(0.3) },
  ];
  return new SimulatedFleet({ stages }, pick([3, 4, 6]), (shop) => {
    shop.replicas = pick([1, 1, 2, 3, 5]);
    shop.luck = () => luckOf(random);
  });
}

/** Returns counts. The three that must be zero are `goodRejected`, `badSpread` and `stuck`. */
export function playUnrulyHistory(seed) {
  const random = seeded(`unruly ${seed}`);
  const fleet = fleetOf(random);
  const isBad = seed % 2 === 0;
  // A third are judged by alerts too. Their bad change leaves Pods ready.
  if (seed % 3 === 0) addMonitor(fleet);
  const value = isBad ? random.pick(fleet.monitor ? ['wrong'] : BAD) : 'two';
  const mishaps = Object.values({ ...MISHAPS, ...(fleet.monitor && MONITOR_MISHAPS) });
  const counts = {
    good: Number(!isBad),
    bad: Number(isBad),
    goodRejected: 0,
    badSpread: 0,
    stuck: 0,
    mishaps: 0,
  };

  // A shop can show the fault while a live node runs the change there, unless its own image has been broken as well.
  const excused = new Set();
  // An alert says nothing of a change if it was there already, and no alert comes before a Pod has served for a while.
  const hadAlert = ({ name, rolledAt }) =>
    fleet.monitor.spells.some(
      ({ labels, from }) =>
        labels.alertname === 'HighErrorRate' && labels.namespace === name && from <= rolledAt + SECOND,
    );
  const alertsOf = (shop) => !hadAlert(shop) && fleet.monitor.erredAt.has(shop);
  const showsIt = (shop) =>
    (!fleet.monitor || alertsOf(shop)) &&
    shop.replicas > 0 &&
    !excused.has(shop) &&
    shop.pods.some(
      (pod) => pod.value === value && pod.revision === shop.revision && pod.life?.outcome && !pod.life.lostAt,
    );
  fleet.onWrite = (before, after) => {
    const goesOn = after.admitted.length > before.admitted.length;
    const isStable = after.stable.version === value;
    if (isBad && (((goesOn || isStable) && fleet.shops.some(showsIt)) || (isStable && !fleet.monitor)))
      counts.badSpread = 1;
    if (!isBad && after.rejected.length > 0) counts.goodRejected = 1;
    for (const shop of fleet.shops)
      if (
        goesOn &&
        !before.admitted.includes(shop.name) &&
        after.admitted.includes(shop.name) &&
        isBroken(shop.image)
      )
        excused.add(shop);
  };

  let endings = [];
  function live(isStormy) {
    const { now, shops, spec } = fleet;
    for (const { end } of endings.filter(({ at }) => at <= now)) end();
    endings = endings.filter(({ at }) => at > now);
    if (fleet.step?.reason === 'AwaitingApproval' && random.chance(0.01)) fleet.approve('prod');
    if (!isStormy || !random.chance(0.1)) return;
    // Most befall a shop that is being judged.
    const judged = shops.filter(({ name }) => spec.admitted.includes(name));
    const end = random.pick(mishaps)(
      random.pick(judged.length > 0 && random.chance(0.7) ? judged : shops),
      random,
      now,
    );
    if (end) endings.push({ end, at: now + random.next() * 15 * MINUTE });
    counts.mishaps++;
  }

  fleet.run(2 * MINUTE, () => live(true)).edit(value);
  const calmAt = fleet.now + 30 * MINUTE;
  const isOver = () =>
    fleet.spec.run > 0 &&
    (/^(Complete|RolledBack)/.test(fleet.phase) ||
      (isBad && fleet.step.phase === 'Halted' && fleet.now > calmAt));
  while (!isOver() && fleet.now < calmAt + 150 * MINUTE) {
    live(fleet.now < calmAt);
    fleet.tick();
  }
  const halted = Number(fleet.story.some((phase) => phase.startsWith('Halted')));
  return {
    counts: {
      ...counts,
      stuck: Number(!isOver()),
      goodHaltedForAWhile: isBad ? 0 : halted,
      badRolledBack: Number(isBad && fleet.spec.rejected.length > 0),
    },
    fleet,
  };
}

/** The sums, and a line for each history that broke a promise. */
export function playUnrulyHistories(count, first = 1) {
  const [totals, broken] = [{}, []];
  for (let seed = first; seed < first + count; seed++) {
    const { counts, fleet } = playUnrulyHistory(seed);
    for (const [name, number] of Object.entries(counts)) totals[name] = (totals[name] ?? 0) + number;
    const faults = ['goodRejected', 'badSpread', 'stuck'].filter((name) => counts[name]);
    if (faults.length > 0)
      broken.push(
        `seed ${seed}, "${fleet.value}", ${faults.join()}: ${fleet.story.slice(-6).join(', ')}; ${fleet.step.message}`,
      );
  }
  return { totals, broken };
}
