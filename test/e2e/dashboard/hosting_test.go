package dashboard

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"strings"
	"testing"

	cdppage "github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"

	"bulkhead/test/rig"
)

// relay passes requests on to a server under that server's own host name, as Codespaces does.
func relay(t *testing.T, base string) *httputil.ReverseProxy {
	t.Helper()
	target, err := url.Parse(base)
	rig.Must(t, err)
	return &httputil.ReverseProxy{
		Rewrite:      func(r *httputil.ProxyRequest) { r.SetURL(target) },
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
	}
}

// mustRevertAnEdit has a model edit a file, and a person revert that.
func (p page) mustRevertAnEdit(server rig.Server, root string) {
	p.t.Helper()
	rig.HTTP(p.t, server.MCP).OK(p.t, "edit_file", edit("a.txt", "one", "two"))
	p.awaitText(newestRow, "edit_file")
	p.click("#view [value=changes]")
	p.awaitText("#changes .added", "+two")
	p.click("#changes .action")
	p.click("#undo-confirm")
	p.awaitText("#toast", "Reverted a.txt")
	rig.Holds(p.t, filepath.Join(root, "a.txt"), "one\n")
	p.click("#view [value=activity]")
}

func TestThePageWorksBehindAForwardedPortWithAnotherOrigin(t *testing.T) {
	root, routes := rig.Tree(t, map[string]string{"a.txt": "one\n"}), http.NewServeMux()
	forwarder := httptest.NewServer(routes)
	t.Cleanup(forwarder.Close)
	origin := strings.Replace(forwarder.URL, "127.0.0.1", forwardedHost, 1)
	plain, allowing := rig.Serve(t, t.TempDir()), rig.Serve(t, root, "--allow-origin", origin)
	routes.Handle("/", relay(t, allowing.Base))
	routes.Handle("/t/"+plain.Token+"/", relay(t, plain.Base))

	p := browse(t, origin+"/t/"+plain.Token+"/")
	p.awaitText("#offline", "--allow-origin")

	p.do(chromedp.Navigate(origin + "/t/" + allowing.Token + "/"))
	p.awaitText("#snippet", origin+"/t/")
	p.mustRevertAnEdit(allowing, root)
	p.click("#copy") // This origin is not secure, so it has no clipboard.
	p.awaitText("#toast", "It is selected")

	p.do(chromedp.Navigate(evaluate[string](p, `document.querySelector("#api-docs").href`)))
	p.awaitText("h2", "POST /api/restore_checkpoint")
	p.emulate(320, "light")
	p.mustFit()
	p.photograph("api-docs")

	p.do(chromedp.Navigate(origin + "/t/wrong/"))
	p.awaitText("h1", "does not let you in")
	p.awaitText("p code", "bulkhead url")
	p.mustFit()
	p.photograph("wrong-token")
}

// VS Code's Simple Browser puts a sandboxed frame in a page of its own URL scheme. Chromium has no
// such scheme, so a relay replaces it in the page's policy with the origin of a stand-in.
func TestThePageWorksInAFrameAsVSCodeShowsIt(t *testing.T) {
	root := rig.Tree(t, map[string]string{"a.txt": "one\n"})
	editor := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `<!doctype html><iframe sandbox="allow-scripts allow-forms allow-same-origin allow-downloads"
			style="position: fixed; inset: 0; width: 420px; height: 600px; border: 0" src="%s?vscodeBrowserReqId=1"></iframe>`, r.FormValue("url"))
	}))
	t.Cleanup(editor.Close)
	routes := http.NewServeMux()
	forwarder := httptest.NewServer(routes)
	t.Cleanup(forwarder.Close)
	server := rig.Serve(t, root, "--allow-origin", forwarder.URL)
	proxy := relay(t, server.Base)
	proxy.ModifyResponse = func(r *http.Response) error {
		r.Header.Set("Content-Security-Policy", strings.Replace(r.Header.Get("Content-Security-Policy"), "vscode-webview:", editor.URL, 1))
		return nil
	}
	routes.Handle("/", proxy)

	p := browse(t, editor.URL+"?url="+forwarder.URL+"/t/"+server.Token+"/").inFrame()
	p.awaitText("#link", "Live")
	p.mustRevertAnEdit(server, root)
	p.mustFit()
	p.click("#copy") // The frame is denied the clipboard.
	p.awaitText("#toast", "It is selected")
}

// inFrame gives the page in this one's only frame, which must be at the window's top left corner.
func (p page) inFrame() page {
	p.t.Helper()
	tree, err := chromedp.Call(p.ctx, cdppage.GetFrameTree, struct{}{})
	rig.Must(p.t, err)
	world, err := chromedp.Call(p.ctx, cdppage.CreateIsolatedWorld, cdppage.CreateIsolatedWorldParams{FrameID: tree.FrameTree.ChildFrames[0].Frame.ID})
	rig.Must(p.t, err)
	p.frame = world.ExecutionContextID
	return p
}
