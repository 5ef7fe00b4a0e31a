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
