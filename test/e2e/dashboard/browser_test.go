// Package dashboard tests the audit log, the page and the metrics as a person
// meets them: the real agent, a real browser and Prometheus's own checker.
package dashboard

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"bulkhead/test/rig"
)

// page is the dashboard in a headless Chromium.
type page struct {
	t   *testing.T
	ctx context.Context
}

// visit opens a URL in a browser that can reach only loopback. The test fails
// on any exception, and on anything that the page's own policy blocks.
func visit(t *testing.T, url string) page {
	t.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(rig.Apt(t, "chromium", "chromium")), chromedp.StartTimeout(2*rig.Patience), chromedp.WindowSize(1280, 900), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox)
	}
	allocator, stopBrowser := chromedp.NewExecAllocator(context.WithoutCancel(t.Context()), options...)
	ctx, closeTab := chromedp.NewContext(allocator)
	messages, drained := chromedp.Console(ctx), make(chan struct{})
	go func() {
		defer close(drained)
		for message, err := range messages {
			if err == nil && message.Source != "network" && (message.IsException() || message.Type == "error") {
				t.Errorf("the browser's console says: %s", message)
			}
		}
	}()
	t.Cleanup(func() { closeTab(); stopBrowser(); <-drained })

	p := page{t, ctx}
	p.do(chromedp.Navigate(url))
	p.awaitText("#link", "Live")
	return p
}

func (p page) do(steps ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.ctx, 2*rig.Patience)
	defer cancel()
	if err := chromedp.Do(ctx, steps...); err != nil {
		p.t.Fatal(err)
	}
}

func evaluate[T any](p page, format string, args ...any) T {
	p.t.Helper()
	value, err := chromedp.Run(p.ctx, chromedp.Evaluate[T](fmt.Sprintf(format, args...), chromedp.EvalAwaitPromise))
	if err != nil {
		p.t.Fatal(err)
	}
	return value
}

// text is what a person can read in the elements that match a selector.
func (p page) text(selector string) string {
	p.t.Helper()
	return evaluate[string](p, `[...document.querySelectorAll(%q)].filter(e => e.checkVisibility()).map(e => e.innerText).join("\n")`, selector)
}

func (p page) awaitText(selector string, wants ...string) {
	p.t.Helper()
	rig.Wait(p.t, selector, func() error {
		text := p.text(selector)
		for _, want := range wants {
			if !strings.Contains(text, want) {
				return fmt.Errorf("%q is not in %q", want, text)
			}
		}
		return nil
	})
}

func (p page) await(condition string) {
	p.t.Helper()
	rig.Until(p.t, condition, func() bool { return evaluate[bool](p, "Boolean(%s)", condition) })
}

// click uses the mouse, once the element can be seen and is enabled.
func (p page) click(selector string) {
	p.t.Helper()
	p.awaitUsable(selector)
	p.do(chromedp.Click(chromedp.CSS(selector)))
}

// press reaches an element with the Tab key alone, and presses Enter on it.
func (p page) press(selector string) {
	p.t.Helper()
	p.awaitUsable(selector)
	for tabs := 0; !evaluate[bool](p, `document.activeElement === document.querySelector(%q)`, selector); tabs++ {
		if tabs == 100 {
			p.t.Fatalf("the Tab key does not reach %s", selector)
		}
		p.do(chromedp.KeyEvent(kb.Tab))
	}
	p.do(chromedp.KeyEvent(kb.Enter))
}

func (p page) awaitUsable(selector string) {
	p.t.Helper()
	p.await(`(e => e?.checkVisibility() && !e.matches(":disabled"))(document.querySelector(` + strconv.Quote(selector) + `))`)
}

// emulate sets the window's width, and the colour scheme to "light" or "dark".
func (p page) emulate(width int64, scheme string) {
	p.t.Helper()
	p.do(chromedp.EmulateViewport(width, 900))
	features := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}
	if _, err := chromedp.Call(p.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: features}); err != nil {
		p.t.Fatal(err)
	}
	evaluate[bool](p, `new Promise(drawn => requestAnimationFrame(() => requestAnimationFrame(() => drawn(true))))`)
}

func (p page) mustFit() {
	p.t.Helper()
	if extra := evaluate[int](p, `document.documentElement.scrollWidth - document.documentElement.clientWidth`); extra > 0 {
		p.t.Errorf("the page is %d pixels wider than its window", extra)
	}
}
