/*
 * The protocol between rollout, replicate and bind, for two targets that are admitted one after the other.
 * The record, the source and the targets are read in separate steps, so anything may happen in between, and before the write.
 * An invocation may crash before any write; its event then comes again. Versions are left out: a value is its content.
 * EDITS, ROLLOUTS and REPLICATES say how many edits are made, and how many invocations of each function race.
  * WEATHER says how often a target loses its Pods, or a neighbour breaks the first one, for a while.
 * With -DUNGUARDED, writes do not check that the object is as it was read. With -DCREDULOUS, a rollout completes on the
 * lack of evidence. With -DHASTY, it blames a value for any failure.
 */
#define GOOD 1
#define BAD 2
#define NONE 3
#define RACERS 2

byte source, stable, candidate = NONE, admitted;  /* admitted: how many targets, in order */
bool rejected, superseded[2];
byte copy[2], workload[2];
bool hasPods[2] = true, neighbour;

/* Stand-ins for resourceVersions: whether the object has changed since this invocation read it. */
bool recordMoved[RACERS] = true, copyMoved[RACERS] = true;
bool rolloutDue, replicateDue;

/* History, for the assertions only. Bit 2 * value + target. */
byte everAdmitted = 3, everHealthy = 3;
bool everRejected;

#define mark(value, target) (1 << (2 * (value) + (target)))
/* What a target's Pods say of the value that it has. */
#define meddled(target) (target == 0 && neighbour)
#define fails(target) (hasPods[target] && (workload[target] == BAD || meddled(target)))
#define vouches(target) (hasPods[target] && workload[target] == c && !fails(target))
#define passes(target) (vouches(target) || !hasPods[target])
#ifdef HASTY
#define blames(target) fails(target)
#else
#define blames(target) (fails(target) && !meddled(target))
#endif
#ifdef CREDULOUS
#define isTested true
#else
#define isTested (vouches(0) || vouches(1))
#endif

#ifdef UNGUARDED
#define fresh(moved) true
#else
#define fresh(moved) (!moved)
#endif

active proctype user() {
  byte edits;
  do
  :: atomic { edits < EDITS -> edits++;
       if :: source = 0 :: source = GOOD :: source = BAD fi;
       rolloutDue = true; replicateDue = true }
  :: break
  od
}

#if WEATHER > 0
active [WEATHER] proctype weather() {
  if
  :: atomic { hasPods[0] = false; rolloutDue = true }; atomic { hasPods[0] = true; rolloutDue = true }
  :: atomic { hasPods[1] = false; rolloutDue = true }; atomic { hasPods[1] = true; rolloutDue = true }
  :: atomic { neighbour = true; rolloutDue = true }; atomic { neighbour = false; rolloutDue = true }
  fi
}
#endif

proctype rollout(byte me) {
  byte s, c, a, seen;
  bool r, sup0, sup1;
end:
  atomic { rolloutDue -> rolloutDue = false }
look:
  atomic { s = stable; c = candidate; a = admitted; r = rejected; sup0 = superseded[0]; sup1 = superseded[1]; recordMoved[me] = false }
  seen = source;
  atomic {
    if
    :: c != NONE && (seen == s || (seen == BAD && r)) -> c = NONE; a = 0; sup0 = false; sup1 = false
    :: seen != s && seen != c && !(seen == BAD && r) -> sup0 = sup0 || a > 0; sup1 = sup1 || a > 1; c = seen; a = 0
    :: c != NONE && seen == c && ((a > 0 && workload[0] == c && blames(0)) || (a > 1 && workload[1] == c && blames(1))) ->
         assert(c == BAD);                                     /* no good value is rejected */
         r = true; c = NONE; a = 0; sup0 = false; sup1 = false
    :: c != NONE && seen == c && a == 0 -> a = 1; sup0 = false
    :: c != NONE && seen == c && a == 1 && passes(0) ->
         assert(!hasPods[0] || c != BAD);                      /* a bad value stops at a target that can show it */
         a = 2; sup1 = false
    :: c != NONE && seen == c && a == 2 && passes(0) && passes(1) && isTested -> s = c; c = NONE; a = 0
    :: c != NONE && seen == c && ((sup0 && blames(0)) || (sup1 && blames(1))) -> sup0 = false; sup1 = false
    :: else -> s = 0; c = 0; a = 0; r = 0; sup0 = 0; sup1 = 0; seen = 0; recordMoved[me] = true; goto end
    fi;
    seen = 0
  }
  atomic {
    if
    :: rolloutDue = true; s = 0; c = 0; a = 0; r = 0; sup0 = 0; sup1 = 0; recordMoved[me] = true; goto end  /* a crash */
    :: !fresh(recordMoved[me]) -> skip
    :: fresh(recordMoved[me]) ->
         assert(a < 2 || WEATHER || (everHealthy & mark(c, 0)));  /* no batch before the earlier one was healthy */
         assert(!everRejected || (c != BAD && s != BAD));     /* no rejected value returns */
         assert(s != BAD);
         stable = s; candidate = c; admitted = a; rejected = r; superseded[0] = sup0; superseded[1] = sup1;
         everRejected = everRejected || r;
         if :: a > 0 -> everAdmitted = everAdmitted | mark(c, a - 1) :: else fi;
         recordMoved[0] = true; recordMoved[1] = true; replicateDue = true
    fi;
    s = 0; c = 0; a = 0; r = 0; sup0 = 0; sup1 = 0;
    goto look
  }
}

proctype replicate(byte me) {
  byte target, had, seen, value;
end:
  atomic { replicateDue -> replicateDue = false; target = 0 }
look:
  atomic { had = copy[target]; copyMoved[me] = false }
  seen = source;
  atomic {
    if
    :: seen == stable -> value = stable
    :: seen != stable && (superseded[target] || (seen != candidate && !(seen == BAD && rejected))) -> value = had
    :: else -> value = (admitted > target -> candidate : stable)
    fi;
    seen = 0;
    if
    :: value == had && target == 0 -> target = 1; had = 0; value = 0; copyMoved[me] = true; goto look
    :: value == had && target == 1 -> target = 0; had = 0; value = 0; copyMoved[me] = true; goto end
    :: else -> had = 0
    fi
  }
  atomic {
    if
    :: replicateDue = true; value = 0; target = 0; copyMoved[me] = true; goto end  /* a crash */
    :: !fresh(copyMoved[me]) -> skip
    :: fresh(copyMoved[me]) ->
         assert(everAdmitted & mark(value, target));           /* no target gets a value that it was never admitted to */
         copy[target] = value; copyMoved[0] = true; copyMoved[1] = true
    fi;
    value = 0;
    goto look
  }
}

/* One step, at any time: bind only passes on what a copy holds. */
inline rebind(target) {
  workload[target] != copy[target] ->
  workload[target] = copy[target];
  everHealthy = everHealthy | (copy[target] == BAD -> 0 : mark(copy[target], target));
  rolloutDue = true  /* its timer */
}

active proctype bind() {
end:
  do
  :: d_step { rebind(0) }
  :: d_step { rebind(1) }
  od
}

init {
  atomic {
    run rollout(0); run replicate(0);
    if :: ROLLOUTS > 1 -> run rollout(1) :: else fi;
    if :: REPLICATES > 1 -> run replicate(1) :: else fi
  }
  /* Once nothing can happen any more, the rollout is over, and a good edit has arrived everywhere. */
  timeout;
  assert(candidate == NONE && workload[0] == stable && workload[1] == stable && (source == BAD || source == stable))
}
