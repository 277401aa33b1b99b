version: "2"

run:
  build-tags: [pods]

linters:
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - exhaustive
    - gocritic
    - intrange
    - misspell
    - modernize
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
    - wastedassign
  settings:
    # These rules enforce the layers of docs/architecture.md. Add a new package to the rules of its layer.
    depguard:
      rules:
        data:
          files:
            - "!$test"
            - "**/federation/internal/{model,config,manifest,health,bundle}/**"
          deny:
            - {pkg: github.com/atoll-federation/atoll/federation/internal/placement, desc: it is in a later layer}
            - {pkg: github.com/atoll-federation/atoll/federation/internal/removal, desc: it is in a later layer}
            - {pkg: github.com/atoll-federation/atoll/federation/internal/failover, desc: it is in a later layer}
            - {pkg: github.com/atoll-federation/atoll/federation/internal/rollout, desc: it is in a later layer}
            - {pkg: github.com/atoll-federation/atoll/federation/internal/render, desc: it is in a later layer}
            - {pkg: github.com/atoll-federation/atoll/federation/internal/plan, desc: it is in a later layer}
            - {pkg: github.com/atoll-federation/atoll/federation/internal/report, desc: it is in a later layer}
        data-and-decisions:
          files:
            - "!$test"
            - "**/federation/internal/{model,config,manifest,health,bundle,placement,removal,failover,rollout,render,plan,report}/**"
          deny:
            - {pkg: github.com/atoll-federation/atoll/federation/internal/credentials, desc: it is in a later layer}
            - {pkg: github.com/atoll-federation/atoll/federation/internal/hostclient, desc: it is in a later layer}
            - {pkg: github.com/atoll-federation/atoll/federation/internal/member, desc: it is in a later layer}
            - {pkg: github.com/atoll-federation/atoll/federation/internal/apply, desc: it is in a later layer}
            - {pkg: github.com/atoll-federation/atoll/federation/internal/objectset, desc: it is in a later layer}
            - {pkg: github.com/atoll-federation/atoll/federation/client, desc: these layers have no client and no clock}
            - {pkg: k8s.io/client-go/rest, desc: these layers have no client and no clock}
            - {pkg: k8s.io/client-go/dynamic, desc: these layers have no client and no clock}
            - {pkg: k8s.io/client-go/metadata, desc: these layers have no client and no clock}
            - {pkg: k8s.io/client-go/kubernetes$, desc: these layers have no client and no clock}
            - {pkg: k8s.io/client-go/kubernetes/typed, desc: these layers have no client and no clock}
            - {pkg: k8s.io/utils/clock, desc: these layers have no client and no clock}
            - {pkg: net/http, desc: these layers have no client and no clock}
        below-transport:
          files:
            - "!$test"
            - "**/federation/internal/{model,config,manifest,health,bundle,placement,removal,failover,rollout,render,plan,report,hostclient,credentials,member,apply,objectset,snapshot,cli}/**"
          deny:
            - {pkg: github.com/atoll-federation/atoll/federation/internal/delivery, desc: only controllers and the agent use the transport}
            - {pkg: github.com/atoll-federation/atoll/federation/internal/pull, desc: only controllers and the agent use the transport}
        below-controllers:
          files:
            - "!$test"
            - "**/federation/internal/{model,config,manifest,health,bundle,placement,removal,failover,rollout,render,plan,report,hostclient,credentials,member,apply,objectset,delivery,pull,snapshot,cli}/**"
          deny:
            - {pkg: github.com/atoll-federation/atoll/federation/internal/controller, desc: only the controller-manager runs controllers}
        below-binaries:
          files:
            - "!$test"
            - "**/federation/internal/{model,config,manifest,health,bundle,placement,removal,failover,rollout,render,plan,report,hostclient,credentials,member,apply,objectset,delivery,pull,controller}/**"
          deny:
            - {pkg: github.com/atoll-federation/atoll/federation/internal/process, desc: it is in a later layer}
            - {pkg: github.com/atoll-federation/atoll/federation/internal/snapshot, desc: it is in a later layer}
            - {pkg: github.com/atoll-federation/atoll/federation/internal/cli, desc: it is in a later layer}
        controllers:
          files:
            - "!$test"
            - "**/federation/internal/{controller}/**"
          deny:
            - {pkg: github.com/atoll-federation/atoll/federation/internal/controller/autofederate, desc: controllers don't import each other}
            - {pkg: github.com/atoll-federation/atoll/federation/internal/controller/cluster$, desc: controllers don't import each other}
            - {pkg: github.com/atoll-federation/atoll/federation/internal/controller/clusterprofile, desc: controllers don't import each other}
            - {pkg: github.com/atoll-federation/atoll/federation/internal/controller/discovery, desc: controllers don't import each other}
            - {pkg: github.com/atoll-federation/atoll/federation/internal/controller/source, desc: controllers don't import each other}
        product:
          files:
            - "!$test"
            - "**/federation/**"
            - "**/util/**"
            - "**/cmd/**"
            - "!**/snapshottest/**"
          deny:
            - {pkg: github.com/atoll-federation/atoll/test, desc: only tests import it}
            - {pkg: github.com/atoll-federation/atoll/federation/internal/bundle/bundletest, desc: only tests import it}
            - {pkg: github.com/atoll-federation/atoll/federation/internal/snapshot/snapshottest, desc: only tests import it}
    exhaustive:
      default-signifies-exhaustive: true
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets: [std-error-handling, comments]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/atoll-federation/atoll]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
