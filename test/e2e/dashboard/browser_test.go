// Package dashboard tests the audit log, the page and the metrics as a person
// meets them: the real agent, a real browser and Prometheus's own checker.
package dashboard

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"bulkhead/test/rig"
)

// page is the dashboard in a headless Chromium.
type page struct {
	t   *testing.T
	ctx context.Context
	// frame, if not 0, is where scripts run: in the frame that holds the dashboard.
	frame runtime.ExecutionContextID
}

// forwardedHost is a name for loopback that only the tests' browser knows.
const forwardedHost = "forwarded.test"

// visit opens the dashboard, and waits until it is live.
func visit(t *testing.T, url string) page {
	t.Helper()
	p := browse(t, url)
	p.awaitText("#link", "Live")
	return p
}

// browse opens a URL in a browser that can reach only loopback. The test fails
// on any exception, and on anything that the page's own policy blocks.
func browse(t *testing.T, url string) page {
	t.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(rig.Apt(t, "chromium", "chromium")), chromedp.StartTimeout(2*rig.Patience), chromedp.WindowSize(1280, 900), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP "+forwardedHost+" 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox)
	}
	allocator, stopBrowser := chromedp.NewExecAllocator(context.WithoutCancel(t.Context()), options...)
	ctx, closeTab := chromedp.NewContext(allocator)
	// Chromium drops its requests whenever the machine's interfaces change, as they do when another test makes a Docker network.
	var interrupted atomic.Bool
	messages, drained := chromedp.Console(ctx), make(chan struct{})
	go func() {
		defer close(drained)
		for message, err := range messages {
			if err == nil && strings.Contains(message.String(), "ERR_NETWORK_CHANGED") {
				interrupted.Store(true)
				t.Log(message)
			}
			if err != nil || message.Source == "network" || strings.Contains(message.String(), "Clipboard API has been blocked") {
				continue // The page deals with these.
			}
			if message.IsException() || message.Type == "error" {
				t.Errorf("the browser's console says: %s", message)
			}
		}
	}()
	t.Cleanup(func() { closeTab(); stopBrowser(); <-drained })

	p := page{t: t, ctx: ctx}
	t.Cleanup(func() {
		if t.Failed() {
			shown, _ := chromedp.Run(ctx, chromedp.Evaluate[string]("document.body.innerText")) // The browser may be what failed.
			t.Logf("the page shows: %.3000q", shown)
		}
	})
	rig.Until(t, "the page to load without an interruption", func() bool {
		err := chromedp.Do(ctx, chromedp.Navigate("about:blank"), chromedp.Navigate(url))
		if err != nil && !strings.Contains(err.Error(), "ERR_NETWORK_CHANGED") {
			t.Fatal(err)
		}
		return !interrupted.Swap(false) && err == nil
	})
	return p
}

func (p page) do(steps ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.ctx, 2*rig.Patience)
	defer cancel()
	rig.Must(p.t, chromedp.Do(ctx, steps...))
}

func evaluate[T any](p page, format string, args ...any) T {
	p.t.Helper()
	inFrame := func(params *runtime.EvaluateParams) { params.ContextID = p.frame }
	value, err := chromedp.Run(p.ctx, chromedp.Evaluate[T](fmt.Sprintf(format, args...), chromedp.EvalAwaitPromise, inFrame))
	rig.Must(p.t, err)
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

type point struct{ X, Y float64 }

// aim gives the middle of an element that can be used, or null. It also swallows the next click
// if that lands anywhere else, and notes whether it did.
const aim = `(selector => {
	const target = document.querySelector(selector);
	if (!target?.checkVisibility() || target.matches(":disabled")) return null;
	globalThis.aiming?.abort();
	Object.assign(globalThis, {aiming: new AbortController(), hit: false});
	addEventListener("click", event => {
		hit = document.querySelector(selector)?.contains(event.target) === true;
		if (!hit) event.stopPropagation(), event.preventDefault();
	}, {capture: true, once: true, signal: aiming.signal});
	target.scrollIntoView({block: "nearest"});
	const box = target.getBoundingClientRect();
	return {X: box.x + box.width / 2, Y: box.y + box.height / 2};
})(%q)`

// click uses the mouse, once the element can be seen and is enabled. The page may move or replace
// the element at any moment, so it tries until a click lands on it.
func (p page) click(selector string) {
	p.t.Helper()
	rig.Until(p.t, "a click on "+selector, func() bool {
		at := evaluate[*point](p, aim, selector)
		if at != nil {
			p.do(chromedp.MouseClickXY(at.X, at.Y))
		}
		return at != nil && evaluate[bool](p, "hit")
	})
}

// fill replaces the text of a field by typing.
func (p page) fill(selector, text string) {
	p.t.Helper()
	p.click(selector)
	evaluate[bool](p, `document.querySelector(%q).select(), true`, selector)
	p.do(chromedp.KeyEvent(kb.Backspace + text))
}

// choose picks the option of a list that has the text.
func (p page) choose(selector, text string) {
	p.t.Helper()
	p.await(fmt.Sprintf(`(list => {
		const option = [...list.options].find(option => option.text.includes(%q));
		return option && (option.selected = true) && list.dispatchEvent(new Event("change"));
	})(document.querySelector(%q))`, text, selector))
}

func (p page) awaitCount(selector string, want int) {
	p.t.Helper()
	rig.Wait(p.t, selector, func() error {
		if got := evaluate[int](p, `[...document.querySelectorAll(%q)].filter(e => e.checkVisibility()).length`, selector); got != want {
			return fmt.Errorf("there are %d, not %d: %.500q", got, want, p.text(selector))
		}
		return nil
	})
}

// press reaches an element with the Tab key alone, and presses Enter on it.
func (p page) press(selector string) {
	p.t.Helper()
	for tabs := 0; !evaluate[bool](p, `document.activeElement === document.querySelector(%q)`, selector); tabs++ {
		if p.awaitUsable(selector); tabs == 100 {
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

// mustShowWhole fails unless all of an element is inside the window, and is not cut short.
func (p page) mustShowWhole(selector string) {
	p.t.Helper()
	if !evaluate[bool](p, `(e => {
		const box = e.getBoundingClientRect();
		return box.width > 0 && e.scrollWidth <= Math.ceil(box.width) && [box.left + 3, box.right - 3].every(x =>
			[box.top + 3, box.bottom - 3].every(y => e.contains(document.elementFromPoint(x, y))));
	})(document.querySelector(%q))`, selector) {
		p.t.Errorf("%s is not shown whole", selector)
	}
}

func (p page) mustFit() {
	p.t.Helper()
	if extra := evaluate[int](p, `document.documentElement.scrollWidth - document.documentElement.clientWidth`); extra > 0 {
		p.t.Errorf("the page is %d pixels wider than its window", extra)
	}
}

func (p page) middleOf(selector string) point {
	return evaluate[point](p, `(r => ({X: r.x + r.width / 2, Y: r.y + r.height / 2}))(document.querySelector(%q).getBoundingClientRect())`, selector)
}

// clickAt clicks on whatever is at a point. The count is 2 for the second click of a double click.
func (p page) clickAt(at point, count int) {
	p.do(chromedp.MouseClickXY(at.X, at.Y, chromedp.ClickCount(count)))
}

// inEachWidth checks the page on a phone and then on a desktop.
func (p page) inEachWidth(name string, check func()) {
	p.t.Helper()
	for _, width := range []int64{360, 1280} {
		p.emulate(width, "light")
		p.mustFit()
		check()
		p.photograph(fmt.Sprintf("%s-%d", name, width))
	}
}
