version: "2"

run:
  tests: true

formatters:
  enable:
    - gofmt

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - gocheckcompilerdirectives
    - makezero
    - nilnesserr
    - nolintlint
    - reassign
    - wastedassign
  exclusions:
    presets:
      - std-error-handling
  settings:
    errorlint:
      errorf: false # %v keeps an error out of the chain on purpose
    nolintlint:
      require-explanation: true
      require-specific: true
    depguard:
      rules:
        generator:
          files: ["**/generator/**", "**/annotations/**"]
          deny:
            - pkg: github.com/sagagen/sagagen/runtime
              desc: the generator knows the runtime only by name
        runtime:
          files: ["**/runtime/**"]
          deny:
            - pkg: github.com/sagagen/sagagen/generator
              desc: services do not link the generator
            - pkg: github.com/sagagen/sagagen/annotations
              desc: services do not link the generator
            - pkg: golang.org/x/tools
              desc: services do not link the generator
            - pkg: github.com/dave/jennifer
              desc: services do not link the generator
        history:
          files: ["**/runtime/internal/history/**", "!$test"]
          deny:
            - { pkg: github.com/jackc, desc: the history does no I/O }
            - { pkg: database/sql, desc: the history does no I/O }
            - { pkg: io/fs, desc: the history does no I/O }
            - { pkg: log, desc: the history does no I/O }
            - { pkg: net, desc: the history does no I/O }
            - { pkg: os, desc: the history does no I/O }
            - { pkg: syscall, desc: the history does no I/O }
        executor:
          files: ["**/runtime/internal/{history,value,queue,journal,exec,client,schedule,memory}/**", "**/runtime/saga/**", "!$test"]
          deny:
            - { pkg: github.com/jackc, desc: only the store has SQL }
            - { pkg: database/sql, desc: only the store has SQL }
            - { pkg: github.com/sagagen/sagagen/runtime/internal/store, desc: the executor runs on any journal }
        store:
          files: ["**/runtime/internal/{store,memory}/**", "!$test"]
          deny:
            - { pkg: github.com/sagagen/sagagen/runtime/internal/exec, desc: a journal decides nothing about a run }
            - { pkg: github.com/sagagen/sagagen/runtime/internal/client, desc: a journal decides nothing about a run }
        optional:
          files: ["**/runtime/{dashboard,sagaotel,sagaproto,localpg}/**", "!$test"]
          deny:
            - { pkg: github.com/sagagen/sagagen/runtime/internal, desc: these use only what users can }
        core:
          files:
            - "**/runtime/saga/**"
            - "**/runtime/engine/**"
            - "**/runtime/bind/**"
            - "**/runtime/internal/**"
            - "!$test"
          deny:
            - pkg: github.com/sagagen/sagagen/runtime/localpg
              desc: a service links this only if it asks for it
            - pkg: github.com/sagagen/sagagen/runtime/dashboard
              desc: a service links this only if it asks for it
            - pkg: go.opentelemetry.io
              desc: a service links this only if it asks for it

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
