// Package network decides what a workspace with an allowlist may reach, and carries that traffic.
//
// Such a container has no interface but loopback. The agent passes each connection to its proxy
// port on to hostctl, over one exec stream, and Proxy serves it here. The rules, the logins and
// the record stay on the host, so nothing that the container sends is trusted.
package network

import (
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"bulkhead/internal/fault"
)

// Origin is the rule that lets git reach the project's own repository.
const Origin = "origin"

const httpPort, httpsPort = 80, 443

// endpoint is a host and a port. In a rule, the host may start with "*." and the port may be 0.
type endpoint struct {
	host string
	port uint16
}

func (e endpoint) String() string {
	if e.port == 0 {
		return e.host
	}
	return net.JoinHostPort(e.host, strconv.Itoa(int(e.port)))
}

func (e endpoint) hasWebPort() bool { return e.port == httpPort || e.port == httpsPort }

// hostName needs a letter at the start of the last label, because some resolvers read a name such as 0x7f.1 as an address.
var hostName = regexp.MustCompile(`^([a-z0-9_][a-z0-9_-]{0,62}\.)*[a-z][a-z0-9_-]{0,62}$`)

// parseEndpoint reads HOST or HOST:PORT, and gives the host one spelling.
func parseEndpoint(text string) (e endpoint, ok bool) {
	const longestName = 253
	host, port, err := net.SplitHostPort(text)
	if err != nil {
		host = text
	} else if number, err := strconv.ParseUint(port, 10, 16); err != nil || number == 0 {
		return e, false
	} else {
		e.port = uint16(number)
	}
	if address, err := netip.ParseAddr(host); err == nil {
		e.host = address.Unmap().String()
		return e, address.Zone() == ""
	}
	e.host = strings.TrimSuffix(strings.ToLower(host), ".")
	return e, len(e.host) <= longestName && hostName.MatchString(e.host)
}

// endpointOf returns where an HTTP or HTTPS URL leads.
func endpointOf(u *url.URL) (endpoint, bool) {
	port, ok := map[string]string{"http": "80", "https": "443"}[u.Scheme]
	if !ok {
		return endpoint{}, false
	} else if u.Port() != "" {
		port = u.Port()
	}
	return parseEndpoint(net.JoinHostPort(u.Hostname(), port))
}

// parsePattern reads a rule that names hosts.
func parsePattern(text string) (endpoint, bool) {
	rest, isWildcard := strings.CutPrefix(text, "*.")
	e, ok := parseEndpoint(rest)
	if isWildcard {
		ok = ok && hostName.MatchString(e.host)
		e.host = "*." + e.host
	}
	return e, ok
}

// matches reports whether a rule's pattern covers a target. A wildcard does not cover its own domain.
func (e endpoint) matches(target endpoint) bool {
	if e.port != 0 && e.port != target.port {
		return false
	}
	if domain, isWildcard := strings.CutPrefix(e.host, "*"); isWildcard {
		return strings.HasSuffix(target.host, domain)
	}
	return e.host == target.host
}

// Rule allows or denies some hosts.
type Rule struct {
	// Name is the rule as ParseRule gives it.
	Name string `json:"rule"`
	Deny bool   `json:"deny,omitempty"`
	// Hosts are those of an ecosystem, as HOST:PORT.
	Hosts []string `json:"hosts,omitempty"`
}

// ParseRule checks a rule that a person typed.
func ParseRule(text string) (Rule, error) {
	pattern, ok := parsePattern(text)
	if !ok {
		return Rule{}, fault.New(fault.InvalidArgument, "%.300q is not a rule", text).
			Next("Give HOST, *.HOST or HOST:PORT with no scheme or path, or one of %s and %s.", strings.Join(Ecosystems(), ", "), Origin)
	}
	// A mistyped ecosystem must not pass for a host.
	if name := pattern.String(); !strings.ContainsAny(name, ".:") && !isEcosystem(name) && name != Origin {
		return Rule{}, fault.New(fault.InvalidArgument, "%q is not an ecosystem", text).
			Next("Use one of %s and %s. Give a host that has no dot with its port.", strings.Join(Ecosystems(), ", "), Origin)
	}
	return Rule{Name: pattern.String()}, nil
}

// IsEcosystem reports whether the rule's hosts come from a tool in the image.
func (r Rule) IsEcosystem() bool { return isEcosystem(r.Name) }

func (r Rule) namesHosts() bool { return !r.IsEcosystem() && r.Name != Origin }

func (r Rule) deniesURL(address string) bool {
	u, err := url.Parse(address)
	if err != nil || !r.Deny || !r.namesHosts() {
		return false
	}
	target, ok := endpointOf(u)
	return ok && slices.ContainsFunc(r.patterns(), func(pattern endpoint) bool { return pattern.matches(target) })
}

func (r Rule) patterns() []endpoint {
	texts := r.Hosts
	if r.namesHosts() {
		texts = []string{r.Name}
	}
	var patterns []endpoint
	for _, text := range texts {
		if pattern, ok := parsePattern(text); ok {
			patterns = append(patterns, pattern)
		}
	}
	return patterns
}

// verdict is what the rules say about an endpoint.
type verdict int

const (
	denied verdict = iota
	// publicOnly allows the endpoint's public addresses.
	publicOnly
	// anyAddress means that a rule names this very host and port.
	anyAddress
)

// decide applies the rules in order, so a later one overrides an earlier one.
// A rule with no port allows ports 80 and 443, and denies every port.
func decide(rules []Rule, target endpoint) verdict {
	result := denied
	for _, rule := range rules {
		for _, pattern := range rule.patterns() {
			switch {
			case !pattern.matches(target):
			case rule.Deny:
				result = denied
			case pattern == target:
				result = anyAddress
			case pattern.port != 0 || target.hasWebPort():
				result = max(result, publicOnly)
			}
		}
	}
	return result
}
