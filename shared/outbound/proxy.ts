import { BlockList, isIP } from 'node:net';

const LOOPBACK = 'localhost,127.0.0.0/8,::1/128';

function isInRange(host: string, range: string): boolean {
  const [address = '', bits] = range.split('/');
  const family = isIP(address);
  if (family === 0 || isIP(host) !== family || !(Number(bits) <= (family === 4 ? 32 : 128))) return false;
  const type = family === 4 ? 'ipv4' : 'ipv6';
  const list = new BlockList();
  list.addSubnet(address, Number(bits), type);
  return list.check(host, type);
}

function isExempt({ hostname, port, protocol }: URL, entry: string): boolean {
  const host = hostname.replace(/^\[|\]$/g, '');
  if (entry === '*' || entry === host) return true;
  if (entry.includes('/')) return isInRange(host, entry);
  const [, name = '', onlyPort] = /^\*?(.*?)(?::(\d+))?$/.exec(entry) ?? [];
  if (onlyPort && onlyPort !== (port || (protocol === 'https:' ? '443' : '80'))) return false;
  return hostname === name || hostname.endsWith(name.startsWith('.') ? name : `.${name}`);
}

/**
 * The proxy for a URL, by kubectl's rules: `NO_PROXY` may hold address ranges, and loopback is never proxied. Clusters
 * rely on the ranges, which Node.js and its proxy libraries do not read.
 */
export function proxyFor(url: URL, env: NodeJS.ProcessEnv = process.env): string | undefined {
  const read = (name: string): string => (env[name] || env[name.toLowerCase()] || '').trim();
  const proxy = read(url.protocol === 'https:' ? 'HTTPS_PROXY' : 'HTTP_PROXY');
  const exempt = `${LOOPBACK},${read('NO_PROXY')}`.toLowerCase().split(/[,\s]+/);
  if (!proxy || exempt.some((entry) => entry && isExempt(url, entry))) return undefined;
  return proxy.includes('://') ? proxy : `http://${proxy}`;
}
