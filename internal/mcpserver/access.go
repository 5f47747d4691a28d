package mcpserver

import (
	"cmp"
	"context"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"bulkhead/internal/fault"
)

// The codes of HTTP requests that are refused.
const (
	ForbiddenOrigin fault.Code = "FORBIDDEN_ORIGIN"
	ForbiddenHost   fault.Code = "FORBIDDEN_HOST"
	Unauthorized    fault.Code = "UNAUTHORIZED"
	StaleURL        fault.Code = "STALE_URL"
)

// prefixKey holds the "/t/TOKEN" that a request's path began with, if any.
type prefixKey struct{}

// accessCheck lets through only requests from an accepted origin that carry the token. Loopback
// needs the token too, because the tools lead to files and a shell.
type accessCheck struct {
	options HTTPOptions
	next    http.Handler
}

func (c accessCheck) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Referrer-Policy", "no-referrer")
	if !c.admitOrigin(w, r) {
		return
	}

	prefix, path := "", r.URL.Path
	pathToken, inPath := strings.CutPrefix(path, "/t/")
	if inPath {
		pathToken, path, _ = strings.Cut(pathToken, "/")
		prefix, path = "/t/"+pathToken, "/"+path
	}
	switch {
	case path == "/health":
		writeJSON(w, http.StatusOK, struct {
			Status string `json:"status"`
		}{"ok"})
	case strings.HasPrefix(path, "/.well-known/") || path == "/register":
		// Clients look for OAuth here after a 401, and fail on a body that is not JSON.
		refuse(w, http.StatusNotFound, fault.New(fault.NotFound, "this server does not use OAuth").Next("%s", c.options.TokenHelp))
	case !c.admitToken(w, r, pathToken, inPath):
	case r.URL.Path == prefix:
		// A page's relative links keep the prefix only if its URL ends in a slash.
		http.Redirect(w, r, "/t/"+url.PathEscape(pathToken)+"/", http.StatusTemporaryRedirect)
	default:
		r = r.WithContext(context.WithValue(r.Context(), prefixKey{}, prefix))
		r.URL = &url.URL{Path: path, RawQuery: r.URL.RawQuery}
		c.next.ServeHTTP(w, r)
	}
}

// admitOrigin keeps web pages out, unless they are allowed or are this
// server's own. Any page that the user opens could otherwise call a local port.
// It answers the request itself when it returns false.
func (c accessCheck) admitOrigin(w http.ResponseWriter, r *http.Request) bool {
	origin := r.Header.Get("Origin")
	if origin == "" || (origin == "http://"+r.Host && IsLoopback(r.Host)) {
		return true
	}
	if !slices.Contains(c.options.AllowOrigins, origin) {
		refuse(w, http.StatusForbidden, fault.New(ForbiddenOrigin, "pages from %q may not call this server", clip(origin)).
			Next("If you trust that site, restart the server with --allow-origin and its origin."))
		return false
	}
	h := w.Header()
	h.Add("Vary", "Origin")
	h.Set("Access-Control-Allow-Origin", origin)
	h.Set("Access-Control-Expose-Headers", "Mcp-Session-Id")
	if r.Method != http.MethodOptions {
		return true
	}
	h.Set("Access-Control-Allow-Methods", "GET, POST, DELETE")
	h.Set("Access-Control-Allow-Headers", cmp.Or(r.Header.Get("Access-Control-Request-Headers"), "Authorization, Content-Type"))
	w.WriteHeader(http.StatusNoContent)
	return false
}

// admitToken answers the request itself when it returns false.
func (c accessCheck) admitToken(w http.ResponseWriter, r *http.Request, pathToken string, inPath bool) bool {
	if c.options.NoAuth {
		// With no token, the Host header is the only sign of a DNS rebinding attack.
		if !IsLoopback(r.Host) {
			refuseVisitor(w, r, http.StatusForbidden, fault.New(ForbiddenHost, "with --no-auth this server answers only to loopback names, not %q", clip(r.Host)).
				Next("Use localhost, or restart the server with a token."))
			return false
		}
		return true
	}
	token, err := c.options.Token()
	if err != nil {
		refuseVisitor(w, r, http.StatusInternalServerError, fault.New(TokenUnavailable, "the server cannot read its token").Next("%s", c.options.TokenHelp))
		return false
	}
	scheme, given, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	switch {
	case inPath && SameToken(pathToken, token), !inPath && strings.EqualFold(scheme, "Bearer") && SameToken(strings.TrimSpace(given), token):
		return true
	case inPath:
		// A 401 would send clients into OAuth, and they would hide this message.
		refuseVisitor(w, r, http.StatusBadRequest, fault.New(StaleURL, "the token in this URL is not this server's").Next("%s", c.options.TokenHelp))
	default:
		w.Header().Set("WWW-Authenticate", "Bearer")
		refuseVisitor(w, r, http.StatusUnauthorized, fault.New(Unauthorized, "the request has no valid token, as Authorization: Bearer TOKEN or as a /t/TOKEN/ prefix").
			Next("%s", c.options.TokenHelp))
	}
	return false
}

// refuseVisitor answers a browser that opens the URL with a page, and any other client with JSON.
func refuseVisitor(w http.ResponseWriter, r *http.Request, status int, err error) {
	if r.Method != http.MethodGet || !strings.HasPrefix(r.Header.Get("Accept"), "text/html") {
		refuse(w, status, err)
		return
	}
	page := newHTMLPage("No access")
	page.add("<h1>This address does not let you in</h1>")
	page.addProse(err.Error())
	page.add("<p><small>%s</small>", string(fault.CodeOf(err)))
	page.serve(w, status)
}

// IsLoopback reports whether a host, with or without a port, can only be this machine.
func IsLoopback(hostPort string) bool {
	host := (&url.URL{Host: hostPort}).Hostname()
	ip, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || (err == nil && ip.IsLoopback())
}
