import type { GoogleAuth } from 'google-auth-library';

// Without userinfo.email, GKE knows the account by number only and RBAC bindings by e-mail fail.
const SCOPES = ['cloud-platform', 'userinfo.email'].map(
  (scope) => `https://www.googleapis.com/auth/${scope}`,
);

let auth: Promise<GoogleAuth> | undefined;

/** An access token of Application Default Credentials. The library caches it and refreshes it early. */
export async function googleAccessToken(): Promise<string> {
  auth ??= import('google-auth-library').then(
    ({ default: library }) => new library.GoogleAuth({ scopes: SCOPES }),
  );
  const token = await (await auth).getAccessToken();
  if (!token) throw new Error('Google gave no access token for the default credentials');
  return token;
}
