# Only the stage RequestReceived is kept. It happens once a request, before authorization and before any effect, and
# in blocking mode the server goes no further until the line is written.
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [ResponseStarted, ResponseComplete, Panic]
rules:
  - level: Metadata
    users: [atoll]
  - level: Metadata
    userGroups: ["system:serviceaccounts"]
