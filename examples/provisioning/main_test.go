package main

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

const asProgram = "PROVISIONING_TEST_AS_PROGRAM"

func TestMain(m *testing.M) {
	if os.Getenv(asProgram) != "" {
		main()
		return
	}
	m.Run()
}

var timelines = regexp.MustCompile(`(?s)` + strings.Join([]string{
	`1\. `, `CreateWorkspace +failure: 429`, `CreateWorkspace +WS-1`, `MarkActive`, `= completed`,
	`2\. `, `duplicate key`, `= no run`,
	`3\. `, `CreateWorkspace +in doubt: 504`, `probe CreateWorkspace +found WS-2`, `= completed`,
	`4\. `, `InviteOwner +rejected`, `undo CreateWorkspace +rejected`, `= needs_review`, `undo_failed`,
	`retry by radia`, `undo CreateWorkspace +WS-3`, `undo MarkProvisioning`, `= compensated`,
	`5\. `, `reconcile acme +missing`, `reconcile globex +the provider agrees`, `closed by radia`,
	`acme +active +WS-1`, `globex +active +WS-2`, `initech +failed +no workspace`, `books agree`,
}, `.*`))

func TestTheExampleTellsEveryStoryWithNoSetUp(t *testing.T) {
	cmd := exec.CommandContext(t.Context(), os.Args[0])
	cmd.Env = append(os.Environ(), asProgram+"=1", "DATABASE_URL=")
	out, err := cmd.CombinedOutput()
	t.Logf("the example printed:\n%s", out)
	if err != nil || !timelines.Match(out) {
		t.Errorf("it ended with %v, and should print what matches %s", err, timelines)
	}
}
