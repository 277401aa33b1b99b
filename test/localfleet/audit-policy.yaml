# Only the stage RequestReceived is kept. It happens once a request, before authorization and before any effect, and
# in blocking mode the server goes no further until the line is written.
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [ResponseStarted, ResponseComplete, Panic]
rules:
  # Atoll reviews its own permissions regularly. A review has the verb create, but writes nothing.
  - level: None
    resources: [{group: authorization.k8s.io, resources: [selfsubjectrulesreviews]}]
  - level: Metadata
    users: [atoll]
  - level: Metadata
    userGroups: ["system:serviceaccounts"]
