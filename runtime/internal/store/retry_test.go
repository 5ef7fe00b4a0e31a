package store

import (
	"fmt"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
)

func TestAnErrorGivesItsRemedyOnce(t *testing.T) {
	err := explain(explain(&pgconn.PgError{Code: "42P05"}))
	if strings.Count(err.Error(), "default_query_exec_mode") != 1 || code(err) != "42P05" {
		t.Errorf("the error is %q, with code %q", err, code(err))
	}
}

// A worker that is starting waits for these, and stops for any other error.
func TestACutConnectionAndADownShardAreOutages(t *testing.T) {
	for _, cause := range []error{pgconn.ErrConnClosed, errShardDown} {
		if err := fmt.Errorf("join: %w", cause); !Unreachable(err) {
			t.Errorf("%q is not taken for an outage", err)
		}
	}
	if err := fmt.Errorf("%w: %w", errShardDown, &pgconn.PgError{Code: undefinedTable}); Unreachable(err) {
		t.Error("a missing schema is taken for an outage")
	}
}
