# How the API server reaches ingest. TOKEN is the functions' token.
apiVersion: v1
kind: Config
current-context: ripple
contexts: [{ name: ripple, context: { cluster: ripple, user: ripple } }]
clusters:
  - name: ripple
    cluster: { server: 'https://ripple.example.com/ingest/audit', certificate-authority: ca.crt }
users: [{ name: ripple, user: { token: TOKEN } }]
