// Package browser tests the dashboard in Chromium, as `go run ./examples/booking --serve` shows it.
//
// It is a module of its own, so that users of sagagen do not depend on a browser's driver.
// Chromium is looked for on the PATH. With -screenshots DIR, each page that is checked is saved there.
package browser

import (
	"bufio"
	"context"
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"
)

var screenshots = flag.String("screenshots", "", "a directory to save screenshots in")

const prefix = "/ops/sagas/"

// visit is a browser tab on the example's dashboard.
type visit struct {
	*testing.T
	ctx      context.Context
	home     string            // The dashboard's address, through a proxy that puts it under a prefix.
	receipts map[string]string // The JSON of each charge in doubt, by traveller.
}

func (v *visit) must(err error) {
	v.Helper()
	if err != nil {
		v.Fatal(err)
	}
}

func newVisit(t *testing.T) *visit {
	v := &visit{T: t, receipts: map[string]string{}}
	direct := v.startExample()
	mux := http.NewServeMux()
	mux.Handle(prefix, http.StripPrefix(prefix, httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: direct.Host})))
	proxy := httptest.NewServer(mux)
	t.Cleanup(proxy.Close)
	v.home = proxy.URL + prefix

	options := []chromedp.ExecAllocatorOption{chromedp.Headless, chromedp.DisableGPU, chromedp.NoFirstRun}
	for _, name := range []string{"disable-quic", "disable-background-networking", "disable-component-update", "disable-sync", "disable-dev-shm-usage"} {
		options = append(options, chromedp.Flag(name, true))
	}
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox) // It does not start as root otherwise.
	}
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(cancel)
	v.ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	t.Cleanup(func() { v.must(chromedp.Cancel(v.ctx)) }) // A browser that is killed leaves its temporary files.

	v.do(chromedp.EmulateViewport(1320, 900))
	_, err := chromedp.Call(v.ctx, page.AddScriptToEvaluateOnNewDocument, page.AddScriptToEvaluateOnNewDocumentParams{Source: `
		const note = (text) => { sessionStorage.faults = (sessionStorage.faults ?? "") + text + "\n" };
		addEventListener("securitypolicyviolation", (e) => note("the policy blocked " + e.violatedDirective));
		addEventListener("error", (e) => note(e.message ?? "cannot load " + (e.target.src ?? e.target.href)), true);
		addEventListener("unhandledrejection", (e) => note(e.reason));`})
	v.must(err)
	v.do(chromedp.Navigate(v.home + "?" + direct.RawQuery))
	return v
}

// startExample returns the address that it prints.
func (v *visit) startExample() *url.URL {
	program := filepath.Join(v.TempDir(), "booking")
	build := exec.CommandContext(v.Context(), "go", "build", "-o", program, "./examples/booking")
	build.Dir, build.Stderr = "../..", os.Stderr
	v.must(build.Run())

	cmd := exec.Command(program, "--serve")
	cmd.Env, cmd.Stderr = append(os.Environ(), "DATABASE_URL="), v.Output()
	out, err := cmd.StdoutPipe()
	v.must(err)
	v.must(cmd.Start())
	v.Cleanup(func() {
		v.must(cmd.Process.Signal(os.Interrupt))
		v.must(cmd.Wait())
	})
	for lines := bufio.NewScanner(out); lines.Scan(); {
		if name, rest, _ := strings.Cut(strings.TrimSpace(lines.Text()), " "); name == "Dashboard:" {
			address, err := url.Parse(rest)
			v.must(err)
			return address
		} else if strings.Contains(rest, "{") {
			v.receipts[name] = strings.TrimSpace(rest)
		}
	}
	v.Fatal("the example ended without printing an address")
	return nil
}

func (v *visit) do(steps ...chromedp.Action[chromedp.Void]) {
	v.Helper()
	v.must(chromedp.Do(v.ctx, steps...))
}

func evaluate[T any](v *visit, script string) T {
	v.Helper()
	result, err := chromedp.Run(v.ctx, chromedp.Evaluate[T](script, chromedp.EvalAwaitPromise))
	v.must(err)
	return result
}

// follow clicks a link or a button, and waits for the page that it leads to.
func (v *visit) follow(selector string) {
	v.Helper()
	_, err := chromedp.RunResponse(v.ctx, chromedp.Click(chromedp.CSS(selector)))
	v.must(err)
}

func (v *visit) write(selector, text string) {
	v.Helper()
	evaluate[bool](v, fmt.Sprintf(`(document.querySelector(%q).value = "", true)`, selector))
	v.do(chromedp.SendKeys(chromedp.CSS(selector), text))
}

// sees waits until an element shows a text. It never reloads the page.
func (v *visit) sees(selector, text string) {
	v.Helper()
	script := fmt.Sprintf(`document.querySelector(%q)?.innerText ?? ""`, selector)
	ticks := time.Tick(50 * time.Millisecond)
	for limit := time.Now().Add(time.Minute); !strings.Contains(evaluate[string](v, script), text); <-ticks {
		if time.Now().After(limit) {
			v.Fatalf("%s never showed %q:\n%s", selector, text, evaluate[string](v, "document.body.innerText"))
		}
	}
}

// looksRight checks the page on a laptop and a phone, in light and dark.
func (v *visit) looksRight(name string) {
	v.Helper()
	for _, screen := range []struct {
		name          string
		width, height int64
	}{{"phone", 360, 780}, {"laptop", 1320, 900}} {
		for _, scheme := range []string{"dark", "light"} {
			v.do(chromedp.EmulateViewport(screen.width, screen.height))
			_, err := chromedp.Call(v.ctx, emulation.SetEmulatedMedia,
				emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}})
			v.must(err)
			if over := evaluate[int](v, "document.documentElement.scrollWidth - innerWidth"); over > 0 {
				v.Errorf("%s is %d pixels wider than a %s", name, over, screen.name)
			}
			red := evaluate[int](v, `Number(getComputedStyle(document.body).backgroundColor.match(/\d+/))`)
			if red > 128 != (scheme == "light") {
				v.Errorf("%s is not %s", name, scheme)
			}
			if *screenshots != "" {
				png, err := chromedp.Run(v.ctx, chromedp.FullScreenshot(100))
				v.must(err)
				v.must(os.WriteFile(filepath.Join(*screenshots, name+"-"+screen.name+"-"+scheme+".png"), png, 0o644))
			}
		}
	}
	if faults := evaluate[string](v, `sessionStorage.faults ?? ""`); faults != "" {
		v.Errorf("up to %s:\n%s", name, faults)
	}
	if at := evaluate[string](v, "location.href"); !strings.HasPrefix(at, v.home) || strings.Contains(at, "token") {
		v.Errorf("%s is at %s", name, at)
	}
}
