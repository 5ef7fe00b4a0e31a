package browser

import (
	"fmt"
	"testing"

	"github.com/chromedp/chromedp"
)

func TestAPersonMendsEveryStoppedRun(t *testing.T) {
	v := newVisit(t)
	submit := func(reason string) {
		v.write("#form [name=reason]", reason)
		v.follow("#form button")
	}
	overview := func() { v.follow(".top .brand") }

	v.sees("#needs", "A step is in doubt: ChargeAccount")
	v.sees("#needs", "1 finding")
	v.looksRight("overview")

	// A charge in doubt is confirmed, after a slip.
	v.follow(`#needs a[href*="trip-margaret"]`)
	v.sees(".stop", "504 Gateway Timeout")
	v.sees("#owed", "Undo BookHotel")
	v.looksRight("stopped")
	v.follow("[data-do=confirm]")
	v.write("#form textarea", `{"Idd": "RC-1"}`)
	submit("It is on the statement")
	v.sees("#form [role=alert]", `"Idd"`)
	v.looksRight("refused")
	v.write("#form textarea", v.receipts["Margaret"])
	v.follow("#form button")
	v.sees("h1", "Completed")
	v.sees("#audit", "Confirm by travel-desk")
	v.sees("#audit", "It is on the statement")
	v.follow(".diagram a")
	v.sees("details[open]", `"Cents": 28900`)
	v.looksRight("mended")

	// A failed undo is retried, and the rest follows.
	overview()
	v.follow(`#needs a[href*="trip-barbara"]`)
	v.looksRight("undo-failed")
	v.follow("[data-do=retry]")
	submit("The front desk has unlocked it")
	v.sees("h1", "Compensated")

	// A reason that looks like markup is only a reason.
	const markup = `<img src=x onerror="document.title='run'"><script>document.title='run'</script>`
	overview()
	v.follow(`#needs a[href*="trip-donald"]`)
	v.follow("[data-do=terminate]")
	submit(markup)
	v.sees("#audit", markup)
	v.sees("#owed", "Left owed")

	overview()
	v.follow(`#needs a[href*="findings"]`)
	v.looksRight("findings")
	v.write("[name=reason]", "Booked again by phone")
	v.follow("form button")
	v.sees("main", "No finding is open")
	overview()
	v.sees("#needs", "Nothing needs a person")

	// A run is found, and its page follows it while a row stays open.
	v.follow(`.top a[href="./runs"]`)
	v.looksRight("runs")
	v.write("[name=id_prefix]", "trip-to")
	v.follow(".filters button")
	v.follow(".runs .lead a")
	v.sees("h1", "trip-tony")
	v.do(chromedp.Click(chromedp.CSS(".timeline summary")))
	approval := `{"workflow": "BookBusinessTrip", "id": "trip-tony", "signal": "Approval", "value": {"By": "Radia"}}`
	if status := evaluate[int](v, fmt.Sprintf(`fetch("api/v1/signal", {method: "POST", body: %q}).then((r) => r.status)`, approval)); status != 200 {
		t.Fatalf("the signal got %d", status)
	}
	v.sees("h1", "Completed")
	v.sees("details[open]", "Undo key")

	for _, name := range []string{"schedules", "workers"} {
		v.follow(`.top a[href="./` + name + `"]`)
		v.looksRight(name)
	}
}
