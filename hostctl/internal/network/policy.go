package network

import (
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"bulkhead/internal/contract"
	"bulkhead/internal/fault"
)

// Policy is all that one workspace may reach. It holds no secret.
type Policy struct {
	Rules []Rule `json:"rules"`
	// Remote is the URL of the project's repository, which the rule Origin serves. It is "" if it is not HTTP or HTTPS.
	Remote string `json:"remote,omitempty"`
	// PushBranch is the one branch that may be pushed there, if any.
	PushBranch  string       `json:"pushBranch,omitempty"`
	Credentials []Credential `json:"credentials,omitempty"`
}

// Add puts a rule last, in place of any of the same name. Denying an ecosystem
// or the origin only removes its rule, since another may need the same host.
// Denying a host also removes the logins for it.
func (p *Policy) Add(rule Rule) {
	p.Rules = slices.DeleteFunc(p.Rules, func(other Rule) bool { return other.Name == rule.Name })
	if !rule.Deny || rule.namesHosts() {
		p.Rules = append(p.Rules, rule)
	}
	p.Credentials = slices.DeleteFunc(p.Credentials, func(c Credential) bool { return rule.deniesURL(c.URL) })
	if rule.deniesURL(p.Remote) || (rule.Deny && rule.Name == Origin) {
		p.PushBranch = ""
		p.Rules = slices.DeleteFunc(p.Rules, func(other Rule) bool { return other.Name == Origin })
	}
}

// Has reports whether the policy allows the rule of this name.
func (p Policy) Has(name string) bool {
	return slices.ContainsFunc(p.Rules, func(rule Rule) bool { return rule.Name == name && !rule.Deny })
}

// AddCredential adds a credential, in place of any of the same variable.
func (p *Policy) AddCredential(c Credential) {
	p.Credentials = append(slices.DeleteFunc(p.Credentials, func(other Credential) bool { return other.Variable == c.Variable }), c)
}

// Env returns the variables that the workspace's commands need, as NAME=value.
func (p Policy) Env() []string {
	env := contract.ProxyEnv()
	if p.Has("maven") { // Java does not read the usual variables.
		host, port, _ := strings.Cut(contract.ProxyAddress, ":")
		env = append(env, fmt.Sprintf("MAVEN_OPTS=-Daether.connector.http.useSystemProperties=true "+
			"-Dhttp.proxyHost=%[1]s -Dhttp.proxyPort=%[2]s -Dhttps.proxyHost=%[1]s -Dhttps.proxyPort=%[2]s", host, port))
	}
	for _, c := range p.Credentials {
		// Many clients refuse to start without a token, so they get one that opens nothing.
		env = append(env, c.Variable+"="+contract.CredentialPlaceholder, c.Variable+"_URL="+c.LocalURL())
	}
	return env
}

// The paths under which the proxy's own address serves the repository and the credentials' URLs.
const (
	localBase      = "http://" + contract.ProxyAddress
	originPath     = "/origin/repository"
	credentialPath = contract.CredentialPath
)

// OriginURL is where git in the workspace finds the project's repository.
const OriginURL = localBase + originPath

// Credential lends the value of one of hostctl's variables to the requests under one URL.
type Credential struct {
	Variable string `json:"variable"`
	URL      string `json:"url"`
}

// LocalURL stands for the credential's URL inside the workspace.
func (c Credential) LocalURL() string { return localBase + credentialPath + c.Variable }

var variableName = regexp.MustCompile(`^[A-Za-z_]\w*$`)

// ParseCredential reads VARIABLE=URL. Its error does not repeat the text, which may hold a secret by mistake.
func ParseCredential(text string) (Credential, error) {
	variable, address, _ := strings.Cut(text, "=")
	if !variableName.MatchString(variable) || !IsWebURL(address) {
		return Credential{}, fault.New(fault.InvalidArgument, "--credential takes VARIABLE=URL").
			Next("Give a variable's name and an https:// URL with no login or query, as in API_TOKEN=https://api.example.com/v1.")
	}
	return Credential{Variable: variable, URL: strings.TrimRight(address, "/")}, nil
}

// IsWebURL reports whether an address is an HTTP or HTTPS URL with no login, query or fragment.
func IsWebURL(address string) bool {
	u, err := url.Parse(address)
	if err != nil || u.User != nil || strings.ContainsAny(address, "?# ") {
		return false
	}
	_, ok := endpointOf(u)
	return ok
}
