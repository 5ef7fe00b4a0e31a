package provisioning_test

import (
	"fmt"
	"testing"

	"github.com/sagagen/sagagen/examples/provisioning/fake"
	"github.com/sagagen/sagagen/examples/provisioning/provisioning"
	"github.com/sagagen/sagagen/runtime/engine"
	"github.com/sagagen/sagagen/runtime/sagatest"
)

var acme = provisioning.Account{Name: "acme", Owner: "ada@acme.example"}

func TestAnAccountGetsOneWorkspaceOrNoneUnderEveryFault(t *testing.T) {
	ctx, pool := t.Context(), sagatest.New(t).Pool()
	if _, err := pool.Exec(ctx, provisioning.Table); err != nil {
		t.Fatal(err)
	}
	sagatest.Explore(t, func(env *sagatest.Env) (*fake.Provider, error) {
		provider := new(fake.Provider)
		if err := provisioning.RegisterSagas(env, &provisioning.Workspaces{Provider: provider}); err != nil {
			return nil, err
		}
		if _, err := pool.Exec(ctx, "DELETE FROM accounts"); err != nil {
			return nil, err
		}
		_, err := provisioning.SignUp(ctx, pool, env, acme)
		return provider, err
	}, func(provider *fake.Provider, run sagatest.Outcome) error {
		status, workspace, err := provisioning.Standing(ctx, pool, acme.Name)
		if err != nil {
			return err
		}
		switch {
		case run.Status == engine.NeedsReview && status == "provisioning":
			return nil // Explore lists these.
		case run.Status == engine.Completed && status == "active",
			run.Status == engine.Compensated && (status == "failed" || status == "new"): // New, if the first step failed.
			return provider.Check(acme, workspace)
		}
		return fmt.Errorf("the account is %s", status)
	}, sagatest.Database(pool))
}
