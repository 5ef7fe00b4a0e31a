package main

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/sagagen/sagagen/internal/pgtest"
)

const asProgram = "BOOKING_TEST_AS_PROGRAM"

func TestMain(m *testing.M) {
	if os.Getenv(asProgram) != "" {
		main()
		return
	}
	pgtest.Main(m)
}

func program(t *testing.T, url string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), os.Args[0], args...)
	cmd.Env = append(os.Environ(), asProgram+"=1", "DATABASE_URL="+url)
	return cmd
}

var timelines = regexp.MustCompile(`(?s)` + strings.Join([]string{
	`1\. `, `BookFlight +FL-`, `BookHotel +RM-`, `BookCar +CR-`, `= completed`,
	`2\. `, `BookCar +rejected`, `undo BookHotel`, `undo BookFlight`, `= compensated`,
	`3\. `, `BookHotel +in doubt`, `probe BookHotel +found RM-`, `BookCar +CR-`, `= completed`,
	`4\. `, `kill -9`, `its worker died`, `on attempt 2, with the same key`, `= completed`,
	`asked 2 times, booked once`, `The books agree`,
}, `.*`))

func tellsEveryStory(t *testing.T, url string) string {
	out, err := program(t, url).CombinedOutput()
	if err != nil || !timelines.Match(out) {
		t.Errorf("the example ended with %v, and printed:\n%s", err, out)
	}
	return string(out)
}

func TestTheExampleNeedsNoSetUp(t *testing.T) {
	t.Parallel()
	tellsEveryStory(t, "")
}

func TestTheExampleRunsTwiceOnOneServer(t *testing.T) {
	t.Parallel()
	url, pool := pgtest.URL(t), pgtest.Pool(t)
	var both sync.WaitGroup
	for range 2 {
		both.Go(func() {
			schema := regexp.MustCompile(`booking_\w+`).FindString(tellsEveryStory(t, url))
			if _, err := pool.Exec(t.Context(), "DROP SCHEMA "+schema+" CASCADE"); err != nil {
				t.Errorf("schema %q is not on the server that DATABASE_URL names: %v", schema, err)
			}
		})
	}
	both.Wait()
}
