package network

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httputil"
	"strings"

	"bulkhead/internal/contract"
)

// ServeHTTP reads the rules anew for each request, so a change takes effect at once.
func (s *session) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	policy, err := s.Allowlist.Policy().Load()
	if err != nil {
		s.fail(w, r, fmt.Sprintf("hostctl cannot read the rules. `hostctl net %s` on the host says why.", s.Allowlist.Workspace))
		return
	}
	if tunnel, ok := r.Context().Value(connKey{}).(plainTunnel); ok {
		r.URL.Scheme, r.URL.Host = "http", tunnel.target.String()
		if hostName.MatchString(tunnel.target.host) {
			r.URL.Host = tunnel.target.host
		}
	}
	target, ok := endpointOf(r.URL)
	if r.Method == http.MethodConnect {
		target, ok = parseEndpoint(r.Host)
	} else if r.URL.Host == "" || r.URL.Host == contract.ProxyAddress {
		s.serveLogin(w, r, policy)
		return
	}
	if !ok || target.port == 0 {
		http.Error(w, "The request names no valid host and port.", http.StatusBadRequest)
		return
	}
	switch v := decide(policy.Rules, target); {
	case v == denied && target.hasWebPort() && strings.Contains(target.host, "."):
		s.deny(w, r, s.denial(target, "it is not on the allowlist", target.host))
	case v == denied:
		s.deny(w, r, s.denial(target, "it is not on the allowlist", target.String()))
	case r.Method == http.MethodConnect:
		s.tunnel(w, r, target, v)
	default:
		s.forward(w, r, target, v)
	}
}

// stillAllows returns the check that keeps a connection open.
func stillAllows(target endpoint, v verdict) func(Policy) bool {
	return func(p Policy) bool { return decide(p.Rules, target) >= v }
}

// forward passes on a request that came without a tunnel. A redirect goes back to the client,
// whose next request is checked like any other.
func (s *session) forward(w http.ResponseWriter, r *http.Request, target endpoint, v verdict) {
	clientOf(r).begin(target.String(), stillAllows(target, v))
	proxy := httputil.ReverseProxy{
		// The server is asked for the host that was checked, whatever the Host header said.
		Rewrite:   func(r *httputil.ProxyRequest) { r.Out.Host, r.Out.URL.RawQuery = "", r.In.URL.RawQuery },
		Transport: s.transports[v], ErrorLog: silent,
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			s.recorder.add(Usage{Destination: target.String(), Allowed: -1})
			s.unreachable(w, r, target, err)
		},
	}
	proxy.ServeHTTP(w, r)
}

func (s *session) unreachable(w http.ResponseWriter, r *http.Request, target endpoint, err error) {
	if errors.Is(err, errNotPublic) {
		s.deny(w, r, s.denial(target, err.Error(), target.String()))
	} else if r.Context().Err() == nil {
		s.fail(w, r, fmt.Sprintf("%s is allowed, but hostctl could not reach it: %v.", target, err))
	}
}

// denial describes a refusal that the given rule would lift.
func (s *session) denial(target endpoint, reason, rule string) Denial {
	return Denial{Destination: target.String(), Reason: reason, Command: contract.ShellLine([]string{"hostctl", "net", "allow", rule, s.Allowlist.Workspace})}
}

// String is the notice that the workspace gets.
func (d Denial) String() string {
	text := fmt.Sprintf("Network access to %s was denied: %s.", d.Destination, d.Reason)
	if d.Command != "" {
		text += fmt.Sprintf(" The user can allow it on the host with `%s`.", d.Command)
	}
	return text
}

// report records a denial and tells the agent. Both happen before the client learns of it,
// so whoever waits for that command finds it afterwards.
func (s *session) report(conn *clientConn, d Denial) {
	conn.end()
	s.recorder.add(Usage{Destination: d.Destination, Denied: 1, Reason: d.Reason, Command: d.Command})
	s.recorder.flush()
	_ = s.tell(d.String()) // Without the agent there is no client either.
}

func (s *session) deny(w http.ResponseWriter, r *http.Request, d Denial) {
	s.report(clientOf(r), d)
	http.Error(w, d.String(), http.StatusForbidden)
}

// fail answers a request that is allowed but cannot be served. Few clients show the body of a proxy's error, so the agent is told too.
func (s *session) fail(w http.ResponseWriter, r *http.Request, message string) {
	clientOf(r).end()
	_ = s.tell(message) // Without the agent there is no client either.
	http.Error(w, message, http.StatusBadGateway)
}
