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
      # A rule for each row of the table in docs/architecture.md, from the bottom up.
      # Each denies the whole module, and allows the rows below its own.
      rules:
        schema:
          list-mode: lax
          files: ["${base-path}/internal/schema/**", "${base-path}/internal/plaintext/**", "${base-path}/internal/quorum/**", "${base-path}/internal/standin/**", "${base-path}/internal/testport/**", "!$test"]
          deny: &module [{pkg: github.com/skein/skein, desc: "a package imports only from the rows below its own"}]
        host:
          list-mode: lax
          files: ["${base-path}/host/**", "!$test"]
          deny: *module
          allow: [
            &schema github.com/skein/skein/internal/schema]
        protocol:
          list-mode: lax
          files: ["${base-path}/protocol/**", "${base-path}/internal/hostcall/**", "!$test"]
          deny: *module
          allow: [*schema,
            &host github.com/skein/skein/host]
        events:
          list-mode: lax
          files: ["${base-path}/events/**", "${base-path}/internal/dialect/**", "${base-path}/internal/display/**", "${base-path}/natsconf/**", "${base-path}/orchestrator/default/**", "!$test"]
          deny: *module
          allow: [*schema, *host,
            &protocol github.com/skein/skein/protocol,
            &plaintext github.com/skein/skein/internal/plaintext,
            &hostcall github.com/skein/skein/internal/hostcall,
            &dialect-parts github.com/skein/skein/internal/dialect/]
        policy:
          list-mode: lax
          files: ["${base-path}/internal/policy/**", "${base-path}/internal/backup/**", "!$test"]
          deny: *module
          allow: [*schema, *plaintext, *host, *protocol, *hostcall,
            &events github.com/skein/skein/events,
            &dialect github.com/skein/skein/internal/dialect,
            &display github.com/skein/skein/internal/display,
            &natsconf github.com/skein/skein/natsconf]
        projections:
          list-mode: lax
          files: ["${base-path}/projections/**", "${base-path}/internal/models/**", "${base-path}/internal/actions/**", "${base-path}/internal/store/**", "${base-path}/internal/sandbox/**", "!$test"]
          deny: *module
          allow: [*schema, *plaintext, *host, *protocol, *hostcall, *events, *dialect, *display, *natsconf,
            &policy github.com/skein/skein/internal/policy,
            &backup github.com/skein/skein/internal/backup,
            &quorum github.com/skein/skein/internal/quorum,
            &actions-parts github.com/skein/skein/internal/actions/,
            &sandbox-parts github.com/skein/skein/internal/sandbox/]
        kernel:
          list-mode: lax
          files: ["${base-path}/internal/kernel/**", "${base-path}/internal/executor/**", "${base-path}/internal/memory/**", "!$test"]
          deny: *module
          allow: [*schema, *plaintext, *host, *protocol, *hostcall, *events, *dialect, *display, *natsconf, *policy, *backup, *quorum,
            &projections github.com/skein/skein/projections,
            &models github.com/skein/skein/internal/models,
            &actions github.com/skein/skein/internal/actions,
            &store github.com/skein/skein/internal/store,
            &sandbox github.com/skein/skein/internal/sandbox]
        replay:
          list-mode: lax
          files: ["${base-path}/internal/replay/**", "${base-path}/internal/rehearsal/**", "!$test"]
          deny: *module
          allow: [*schema, *plaintext, *host, *protocol, *hostcall, *events, *dialect, *display, *natsconf, *policy, *backup, *projections, *models, *actions, *store, *sandbox,
            &kernel github.com/skein/skein/internal/kernel,
            &executor github.com/skein/skein/internal/executor,
            &memory github.com/skein/skein/internal/memory]
        orchestrator:
          list-mode: lax
          files: ["${base-path}/orchestrator/*.go", "!$test"]
          deny: *module
          allow: [*schema, *plaintext, *host, *protocol, *hostcall, *events, *dialect, *display, *natsconf, *policy, *backup, *projections, *models, *actions, *store, *sandbox, *kernel, *executor, *memory,
            &replay github.com/skein/skein/internal/replay,
            &rehearsal github.com/skein/skein/internal/rehearsal]
        mission:
          list-mode: lax
          files: ["${base-path}/internal/mission/**", "!$test"]
          deny: *module
          allow: [*schema, *plaintext, *host, *protocol, *hostcall, *events, *dialect, *display, *natsconf, *policy, *backup, *projections, *models, *actions, *store, *sandbox, *kernel, *executor, *memory, *replay, *rehearsal,
            &orchestrator github.com/skein/skein/orchestrator$]
        actors:
          list-mode: lax
          files: ["${base-path}/actors/**", "${base-path}/client/**", "!$test"]
          deny: *module
          allow: [*schema, *plaintext, *host, *protocol, *hostcall, *events, *dialect, *display, *natsconf, *policy, *backup, *projections, *models, *actions, *store, *sandbox, *kernel, *executor, *memory, *replay, *rehearsal, *orchestrator,
            &mission github.com/skein/skein/internal/mission]
        api:
          list-mode: lax
          files: ["${base-path}/internal/api/**", "${base-path}/internal/console/**", "${base-path}/internal/cluster/**", "${base-path}/internal/telemetry/**", "!$test"]
          deny: *module
          allow: [*schema, *plaintext, *host, *protocol, *hostcall, *events, *dialect, *display, *natsconf, *policy, *backup, *projections, *models, *actions, *store, *sandbox, *kernel, *executor, *memory, *replay, *rehearsal, *orchestrator, *mission,
            &actors github.com/skein/skein/actors,
            &client github.com/skein/skein/client]
        root:
          list-mode: lax
          files: ["${base-path}/*.go", "${base-path}/orchestratortest/**", "!$test"]
          deny: *module
          allow: [*schema, *plaintext, *host, *protocol, *hostcall, *events, *dialect, *display, *natsconf, *policy, *backup, *projections, *models, *actions, *store, *sandbox, *kernel, *executor, *memory, *replay, *rehearsal, *orchestrator, *mission, *actors, *client,
            &api github.com/skein/skein/internal/api,
            &console github.com/skein/skein/internal/console,
            &cluster github.com/skein/skein/internal/cluster,
            &telemetry github.com/skein/skein/internal/telemetry]
        trial:
          list-mode: lax
          files: ["${base-path}/internal/trial/**", "!$test"]
          deny: *module
          allow: [*schema, *plaintext, *host, *protocol, *hostcall, *events, *dialect, *display, *natsconf, *policy, *backup, *projections, *models, *actions, *store, *sandbox, *kernel, *executor, *memory, *replay, *rehearsal, *orchestrator, *mission, *actors, *client, *api, *console, *cluster, *telemetry,
            &root github.com/skein/skein$]
        demo:
          list-mode: lax
          files: ["${base-path}/internal/demo/**", "!$test"]
          deny: *module
          allow: [*schema, *plaintext, *host, *protocol, *hostcall, *events, *dialect, *display, *natsconf, *policy, *backup, *projections, *models, *actions, *store, *sandbox, *kernel, *executor, *memory, *replay, *rehearsal, *orchestrator, *mission, *actors, *client, *api, *console, *cluster, *telemetry, *root,
            &trial github.com/skein/skein/internal/trial]
        cli:
          list-mode: lax
          files: ["${base-path}/internal/cli/**", "!$test"]
          deny: *module
          allow: [*schema, *plaintext, *host, *protocol, *hostcall, *events, *dialect, *display, *natsconf, *policy, *backup, *projections, *models, *actions, *store, *sandbox, *kernel, *executor, *memory, *replay, *rehearsal, *orchestrator, *mission, *actors, *client, *api, *console, *cluster, *telemetry, *root, *trial,
            &demo github.com/skein/skein/internal/demo]
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/skein/skein]
