version: "2"
sql:
  - engine: postgresql
    schema: sql/migrations
    queries: sql/queries
    gen:
      go:
        package: db
        out: runtime/internal/store/db
        sql_package: pgx/v5
        omit_unused_structs: true
