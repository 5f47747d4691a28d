package network

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestACredentialIsAddedOnlyUnderItsURL(t *testing.T) {
	f := newFixture(t, httptest.NewServer(echo), "other.example", "api.example")
	f.change(func(p *Policy) {
		p.Credentials = []Credential{{"TOKEN", "http://api.example/v1"}, {"KEY", "http://api.example"}, {"UNSET", "http://api.example"}}
	})
	local := localBase + credentialPath
	for path, want := range map[string]string{
		"TOKEN/@scope%2fname?q=1":                 "200 OK api.example/v1/@scope%2fname?q=1 [Bearer s3cret]",
		"KEY/a":                                   "200 OK api.example/a [k3y]",
		"TOKEN/redirect?/v1/moved":                "200 OK api.example/v1/moved [Bearer s3cret]",
		"TOKEN/redirect?/v1beta":                  "200 OK api.example/v1beta []",
		"TOKEN/redirect?http://other.example/v1/": "200 OK other.example/v1/ []",
	} {
		equal(t, path, f.get(local+path), want)
	}
	for _, path := range []string{"TOKEN/../admin", "TOKEN/%2e%2e/admin", "TOKEN/a/..;/..;/admin", "TOKEN/%252e%252e/admin", `TOKEN/a%5c..%5c..%5cadmin`} {
		contains(t, f.get(local+path), "403")
	}
	contains(t, f.get(local+"KEY.other.example/"), "404")
	contains(t, f.get(local+"KEY@other.example/"), "404")
	contains(t, f.do(http.MethodTrace, local+"TOKEN", ""), "403")
	contains(t, f.get(local+"UNSET"), "502", "no variable UNSET")
}

func packets(lines ...string) string {
	var text strings.Builder
	for _, line := range lines {
		fmt.Fprintf(&text, "%04x%s", len(line)+4, line)
	}
	return text.String() + "0000"
}

func TestTheOriginFollowsARedirectThatAddsTheGitSuffix(t *testing.T) {
	const refs = "/info/refs?service=git-upload-pack"
	routes := http.NewServeMux()
	routes.Handle("/app.git/", echo)
	routes.Handle("/app/", http.RedirectHandler("/app.git"+refs, http.StatusMovedPermanently))
	f := newFixture(t, httptest.NewServer(routes), Origin)
	f.change(func(p *Policy) { p.Remote = "http://git.example/app" })
	contains(t, f.get(OriginURL+refs), "200 OK git.example/app.git"+refs+" ["+basicAuth("me", "s3cret"))
}

func TestTheOriginServesOneRepositoryAndOneBranch(t *testing.T) {
	f := newFixture(t, httptest.NewServer(echo), Origin)
	f.change(func(p *Policy) { p.Remote = "http://git.example/team/app.git" })
	contains(t, f.get(OriginURL+"/info/refs?service=git-upload-pack"), "200 OK git.example/team/app.git/info/refs?service=git-upload-pack ["+basicAuth("me", "s3cret"))
	for _, rest := range []string{
		"/../other.git/info/refs?service=git-upload-pack", "-other/info/refs?service=git-upload-pack", "/info/refs", "/HEAD",
		"/info/refs?service=git-upload-pack&service=git-receive-pack", "/info/refs?service=git-receive-pack",
	} {
		contains(t, f.get(OriginURL+rest), "403")
	}
	contains(t, f.get("http://git.example/team/app.git/info/refs?service=git-upload-pack"), "403")

	zero, hash := strings.Repeat("0", 40), strings.Repeat("a", 40)
	own := zero + " " + hash + " refs/heads/work"
	push := func(body string, header ...string) string {
		return f.do(http.MethodPost, OriginURL+"/git-receive-pack", body, header...)
	}
	contains(t, push(packets(own)), "403", "--allow-push")
	f.change(func(p *Policy) { p.PushBranch = "work" })
	for _, body := range []string{packets(), packets("shallow "+hash, own+"\x00 report-status\n") + "PACK and more"} {
		contains(t, push(body), "200 OK", "]"+body)
	}
	for body, want := range map[string]string{
		packets(own, zero+" "+hash+" refs/heads/main"):  "only the branch work",
		packets(zero + " " + hash + " refs/tags/work"):  "only the branch work",
		packets(own + "/more"):                          "only the branch work",
		packets(hash + " " + zero + " refs/heads/work"): "may not be deleted",
		packets(own + "\x00 push-options"):              "only plain pushes",
		packets("push-cert\x00", own):                   "only plain pushes",
		"0001" + packets(own):                           "only plain pushes",
		packets(own)[:50]:                               "only plain pushes",
	} {
		contains(t, push(body), "403", want)
	}
	contains(t, push(packets(own), "Content-Encoding", "gzip"), "403")

	f.change(func(p *Policy) { p.Add(Rule{Name: Origin, Deny: true}) })
	contains(t, f.get(OriginURL+"/info/refs?service=git-upload-pack"), "403", "hostctl net allow origin box")
}
