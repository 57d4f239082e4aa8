version: "2"
run:
  build-tags: [ci, realmodel]
linters:
  default: standard
  enable: [depguard, errorlint, bodyclose, misspell, nilerr, nolintlint, unconvert, usestdlibvars, copyloopvar, revive, gocritic]
  settings:
    revive:
      rules:
        - name: exported
          arguments: [disableStutteringCheck]
        - name: package-comments
        - name: error-return
        - name: indent-error-flow
        - name: receiver-naming
        - name: superfluous-else
        - name: unreachable-code
        - name: var-naming
    misspell:
      ignore-rules: [modle, suport] # tests of mistyped names
    nolintlint:
      require-explanation: true
      require-specific: true
    depguard:
      # The layers of docs/architecture.md, from the top. Each rule keeps one layer's packages out of
      # all files but its own and those above. A package that no rule names is in the lowest layer.
      rules:
        programs:
          list-mode: lax
          files:
            - $all
            - "!$test"
            - &programs "!${base-path}/{*.go,cmd/**,internal/cli/**,orchestratortest/**,bench/**,e2e/**,examples/**}"
          deny:
            - pkg: github.com/skein/skein$
            - pkg: github.com/skein/skein/internal/cli
            - pkg: github.com/skein/skein/orchestratortest
            - pkg: github.com/skein/skein/bench
        service:
          list-mode: lax
          files:
            - $all
            - "!$test"
            - *programs
            - &service "!${base-path}/{internal/api/**,internal/httpapi/**,internal/console/**,internal/service/**,client/**,internal/cluster/**,internal/config/**,internal/setup/**,internal/datalock/**,internal/doctor/**,internal/telemetry/**}"
          deny:
            - pkg: github.com/skein/skein/internal/api
            - pkg: github.com/skein/skein/internal/httpapi
            - pkg: github.com/skein/skein/internal/console
            - pkg: github.com/skein/skein/internal/service
            - pkg: github.com/skein/skein/client
            - pkg: github.com/skein/skein/internal/cluster
            - pkg: github.com/skein/skein/internal/config
            - pkg: github.com/skein/skein/internal/setup
            - pkg: github.com/skein/skein/internal/datalock
            - pkg: github.com/skein/skein/internal/doctor
            - pkg: github.com/skein/skein/internal/telemetry
        runtime:
          list-mode: lax
          files:
            - $all
            - "!$test"
            - *programs
            - *service
            - &runtime "!${base-path}/{actors/**,orchestrator/*.go,internal/evaluation/**,internal/mission/**,internal/schedules/**,internal/scoring/**,internal/webhook/**,internal/replay/**}"
          deny:
            - pkg: github.com/skein/skein/actors
            - pkg: github.com/skein/skein/orchestrator$
            - pkg: github.com/skein/skein/internal/evaluation
            - pkg: github.com/skein/skein/internal/mission
            - pkg: github.com/skein/skein/internal/schedules
            - pkg: github.com/skein/skein/internal/scoring
            - pkg: github.com/skein/skein/internal/webhook
            - pkg: github.com/skein/skein/internal/replay
        drivers:
          list-mode: lax
          files:
            - $all
            - "!$test"
            - *programs
            - *service
            - *runtime
            - &drivers "!${base-path}/{internal/store/**,internal/models/**,internal/actions/**,internal/memory/**,internal/keys/**,internal/ownerlimit/**,internal/outbound/**,internal/sandbox/**,internal/dialect/**,natsconf/**}"
          deny:
            - pkg: github.com/skein/skein/internal/store
            - pkg: github.com/skein/skein/internal/models
            - pkg: github.com/skein/skein/internal/actions
            - pkg: github.com/skein/skein/internal/memory
            - pkg: github.com/skein/skein/internal/keys
            - pkg: github.com/skein/skein/internal/ownerlimit
            - pkg: github.com/skein/skein/internal/outbound
            - pkg: github.com/skein/skein/internal/sandbox
            - pkg: github.com/skein/skein/internal/dialect
            - pkg: github.com/skein/skein/natsconf
        core:
          list-mode: lax
          files:
            - $all
            - "!$test"
            - *programs
            - *service
            - *runtime
            - *drivers
            - &core "!${base-path}/{internal/kernel/**,internal/notes/**,projections/**,internal/text/narration/**}"
          deny:
            - pkg: github.com/skein/skein/internal/kernel
            - pkg: github.com/skein/skein/internal/notes
            - pkg: github.com/skein/skein/projections
            - pkg: github.com/skein/skein/internal/text/narration
        adapters:
          list-mode: lax
          files: ["${base-path}/internal/{api,httpapi,console}/**", "!$test"]
          deny:
            - {pkg: github.com/skein/skein/actors, desc: "an adapter reaches threads through internal/service"}
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/skein/skein]
