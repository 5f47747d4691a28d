package network

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httputil"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"
)

// serveLogin answers a request to the proxy's own address, which stands for a URL that needs a login.
func (s *session) serveLogin(w http.ResponseWriter, r *http.Request, policy Policy) {
	path := r.URL.EscapedPath()
	if rest, ok := strings.CutPrefix(path, originPath); ok && policy.Remote != "" {
		s.serveOrigin(w, r, policy, rest)
		return
	}
	for _, c := range policy.Credentials {
		if rest, ok := below(credentialPath+c.Variable, path); ok {
			s.serveCredential(w, r, c, rest)
			return
		}
	}
	http.Error(w, "This is hostctl's proxy. It has nothing at that path.", http.StatusNotFound)
}

// below returns the rest of a path or a URL that is base or lies under it.
func below(base, path string) (rest string, ok bool) {
	rest, ok = strings.CutPrefix(path, base)
	return rest, ok && (rest == "" || rest[0] == '/' || rest[0] == '?')
}

var (
	// climbs matches a decoded path that some server could take for one above its start.
	climbs = regexp.MustCompile(`(?i)/\.\.|\\|%(2e|2f|5c|25)`)
	// wholeHeader matches a variable's value that names its own header.
	wholeHeader = regexp.MustCompile(`^([\w-]+): +(.+)$`)
)

func (s *session) serveCredential(w http.ResponseWriter, r *http.Request, c Credential, rest string) {
	value := strings.TrimSpace(s.Getenv(c.Variable))
	switch {
	case climbs.MatchString(r.URL.Path):
		s.deny(w, r, Denial{Destination: c.URL, Reason: "the path could lead outside that URL"})
	case strings.EqualFold(r.Method, http.MethodTrace):
		s.deny(w, r, Denial{Destination: c.URL, Reason: "the answer to TRACE would hold the login"})
	case value == "":
		s.fail(w, r, fmt.Sprintf("The hostctl that serves this workspace has no variable %s. The user can set it on the host, and start that hostctl again.", c.Variable))
	default:
		l := login{base: c.URL, local: c.LocalURL(), header: "Authorization", value: "Bearer " + value}
		if parts := wholeHeader.FindStringSubmatch(value); parts != nil {
			l.header, l.value = parts[1], parts[2]
		}
		clientOf(r).begin(c.URL, func(p Policy) bool { return slices.Contains(p.Credentials, c) })
		s.forwardWithLogin(w, r, l, rest)
	}
}

// gitSuffix may be left off a repository's URL. Some servers then redirect to the URL that has it.
const gitSuffix = ".git"

// serveOrigin passes on only the four requests of git's smart HTTP protocol.
func (s *session) serveOrigin(w http.ResponseWriter, r *http.Request, policy Policy, rest string) {
	denial, name := Denial{Destination: policy.Remote}, s.Allowlist.Workspace
	request := strings.TrimSuffix(r.Method+" "+strings.TrimPrefix(rest, gitSuffix)+"?"+r.URL.RawQuery, "?")
	fetches := request == "GET /info/refs?service=git-upload-pack" || request == "POST /git-upload-pack"
	pushes := request == "GET /info/refs?service=git-receive-pack" || request == "POST /git-receive-pack"
	switch {
	case !policy.Has(Origin):
		denial.Reason, denial.Command = "it is not on the allowlist", "hostctl net allow origin "+name
	case !fetches && !pushes:
		denial.Reason = "only git's fetches and pushes of that one repository are passed on"
	case pushes && policy.PushBranch == "":
		denial.Reason, denial.Command = "pushing is off", "hostctl up "+name+" --allow-push"
	case pushes && r.Method == http.MethodPost:
		if err := checkPush(r, policy.PushBranch); err != nil {
			denial.Reason = err.Error()
		}
	}
	if denial.Reason != "" {
		s.deny(w, r, denial)
		return
	}
	// The headers are listed, so that none can make the server read the request in another way than hostctl has.
	for header := range r.Header {
		if !slices.Contains([]string{"Accept", "Accept-Encoding", "Content-Encoding", "Content-Type", "Git-Protocol", "User-Agent"}, header) {
			r.Header.Del(header)
		}
	}
	l := login{base: strings.TrimRight(policy.Remote, "/"), local: OriginURL, header: "Authorization", value: s.gitLoginFor(r.Context(), policy.Remote)}
	if strings.HasSuffix(l.base, gitSuffix) {
		rest = strings.TrimPrefix(rest, gitSuffix)
	} else {
		l.optionalSuffix = gitSuffix
	}
	l.ifRejected = fmt.Sprintf("%s wants a login that git on the host does not have. The user can save one with a credential helper, by fetching there once.", policy.Remote)
	clientOf(r).begin(policy.Remote, func(p Policy) bool { return p.Has(Origin) })
	s.forwardWithLogin(w, r, l, rest)
}

// gitLoginFor returns the Authorization header for the repository, or "" if the person has no login.
func (s *session) gitLoginFor(ctx context.Context, remote string) string {
	const lifetime = time.Minute // A helper can be slow, and its tokens can expire.
	s.loginMu.Lock()
	defer s.loginMu.Unlock()
	if s.gitLogin == "" || time.Since(s.gitLoginAt) > lifetime {
		s.gitLogin, s.gitLoginAt = "", time.Now()
		if user, password := s.GitLogin(ctx, remote); password != "" {
			s.gitLogin = basicAuth(user, password)
		}
	}
	return s.gitLogin
}

// login is a header for the requests under the URL base, which the workspace knows as local.
type login struct {
	base, local   string
	header, value string
	// optionalSuffix, after base, names the same thing.
	optionalSuffix string
	// ifRejected, if set, replaces an answer of 401, on which git would ask for a password.
	ifRejected string
}

// inWorkspace returns the URL by which the workspace reaches an address.
func (l login) inWorkspace(address string) string {
	for _, suffix := range []string{"", l.optionalSuffix} {
		if rest, ok := below(l.base+suffix, address); ok {
			return l.local + suffix + rest
		}
	}
	return address
}

// forwardWithLogin follows no redirect. The client does, and gets the login again only if it stays under the same URL.
func (s *session) forwardWithLogin(w http.ResponseWriter, r *http.Request, l login, rest string) {
	to, err := url.Parse(l.base + rest)
	if err != nil {
		http.Error(w, "The path is malformed.", http.StatusBadRequest)
		return
	}
	to.RawQuery = r.URL.RawQuery
	proxy := httputil.ReverseProxy{
		Transport: s.transports[anyAddress], ErrorLog: silent,
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL, r.Out.Host = to, ""
			if r.Out.Header.Del("Authorization"); l.value != "" {
				r.Out.Header.Set(l.header, l.value)
			}
		},
		ModifyResponse: func(response *http.Response) error {
			if response.StatusCode == http.StatusUnauthorized && l.ifRejected != "" {
				return errRejected
			}
			response.Header.Del("Set-Cookie") // A session's cookie is as good as the login.
			if location, err := response.Location(); err == nil {
				response.Header.Set("Location", l.inWorkspace(location.String()))
			}
			return nil
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			if errors.Is(err, errRejected) {
				s.fail(w, r, l.ifRejected)
			} else if r.Context().Err() == nil {
				s.fail(w, r, fmt.Sprintf("hostctl could not reach %s: %v.", l.base, err))
			}
		},
	}
	proxy.ServeHTTP(w, r)
}

var errRejected = errors.New("the login was rejected")
