package store

import (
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
