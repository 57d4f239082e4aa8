version: "2"
run:
  build-tags: [ci]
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
    nolintlint:
      require-explanation: true
      require-specific: true
    depguard:
      rules:
        all:
          deny:
            - pkg: github.com/asynkron/protoactor-go/cluster
              desc: NATS is the only way between nodes
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/skein/skein]
