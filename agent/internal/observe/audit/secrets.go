package audit

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

// mask replaces a credential in the log.
const mask = "***"

// These patterns match the forms of a credential's value. None of them matches text that a
// shell would run, because masking that would hide a command from the log. \x60 is a
// backquote.
const (
	word = `[^\s"'$;&|<>()\x60]+`
	// operand is a word that is not the second half of ==.
	operand = `[^=\s"'$;&|<>()\x60](?:` + word + `)?`
	// A quote that a space or an operator follows closes a string: grep 'TOKEN=' a.
	inSingle = `[^'\s;&|][^'\n]*`
	inDouble = `(?:[^"\s;&|$\x60]|\$\w)(?:[^"\n$\x60]|\$[^("\n\x60])*\$?`

	// The quotes, plain or escaped, are masked with the value.
	quoted     = `'` + inSingle + `'|\\?"` + inDouble + `"`
	quotedWord = `(?:` + quoted + `|` + word + `)`
	// userPassword is user:password, either of which may be the secret.
	userPassword = `(?:'[^'\s:]*:[^'\n]*'|\\?"[^"\s:(\x60]*:(?:` + inDouble + `)?"|(?:` + word + `)?:` + quotedWord + `?)`
	parameter    = `[^\s"'$;&|<>#\x60]+`
)

// secretName is how the names of secret variables, flags and parameters end.
const secretName = `(?:token|secret|password|passwd|passphrase|_pass|_pwd|credentials?|(?:api|access|secret|private)[_-]?key)`

// secretAssignment matches a secret's name up to its value. In a shell that is NAME=x or
// --name x. In a file that a command writes or sends, it is NAME = x, "name": x or YAML's
// name: x. The YAML form must start a line, or it would match prose.
const secretAssignment = secretName + `=|(?:--[\w-]*|:_auth)` + secretName + ` +|` +
	secretName + `[ \t]+[:?]?=[ \t]*|` + secretName + `\\?["'] ?: *|\n[ \t-]*[\w.-]*` + secretName + `: +`

// rule masks what its pattern matches after the first group and before the second.
type rule struct {
	// keywords are in lower case. The pattern is tried only on text that contains one of them,
	// and is compiled when it is first needed.
	keywords []string
	pattern  func() *regexp.Regexp
}

type secrets struct {
	token string
	rules []rule
}

func newSecrets(token string) secrets {
	newRule := func(pattern string, keywords ...string) rule {
		return rule{keywords, sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })}
	}
	names := []string{"token", "secret", "pass", "_pwd", "credential", "key"}
	return secrets{token, []rule{
		// A password may hold an unescaped slash.
		newRule(`(://)[^\s/:@\[]*:\d*[^\s@\d/][^\s@]*(@)`, "@"),
		newRule(`(://)[^\s/"']+(@)`, "@"),
		// In me:123/x@host, either name may be the host, so both are kept. Only
		// /@, as in a scoped package's address, is taken for a path.
		newRule(`(://[^\s/:@\[]*:)\d*/[^\s@?"';&|<>()\x60]*[^\s@?"';&|<>()\x60/](@)`, "@"),
		newRule(`(://[^\s/]+/t/)[\w.~+=-]+`, "/t/"),
		newRule(`(?i)([?&](?:key|sig|auth|jwt|[\w-]*(?:signature|`+secretName+`))=)`+parameter, append(names, "sig", "auth=", "jwt=")...),
		newRule(`(?i)(authorization["']?:\s*["']?(?:\w+ +)?|\bbearer +|(?:-token|api-key): *)`+word, "authorization", "bearer", "-token:", "api-key:"),
		newRule(`(?i)(`+secretAssignment+`)(?:`+quoted+`|`+operand+`)`, names...),
		newRule(`(\s(?:-[a-zA-Z]*u *|--(?:proxy-)?user[ =]))`+userPassword, "curl"),
		newRule(`\b(gh[pousr]_|github_pat_|glpat-|npm_|xox[abprs]-|sk-)[\w-]{20,}|\bAKIA[A-Z0-9]{16}\b`,
			"ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_", "glpat-", "npm_", "xox", "sk-", "akia"),
	}}
}

func (s secrets) redact(text string) string {
	if s.token != "" {
		text = strings.ReplaceAll(text, s.token, mask)
	}
	text = maskGenerated(text)
	lower := strings.ToLower(text)
	for _, r := range s.rules {
		if slices.ContainsFunc(r.keywords, func(keyword string) bool { return strings.Contains(lower, keyword) }) {
			text = r.pattern().ReplaceAllString(text, "${1}"+mask+"${2}")
		}
	}
	return text
}

// maskGenerated masks any word that looks like the output of crypto/rand.Text, which generates
// the agent's tokens. Matching the shape needs no file to be read, and also covers a token
// that was just rotated.
func maskGenerated(text string) string {
	const length = 26
	run := 0
	for i := 0; i <= len(text); i++ {
		if i < len(text) && (text[i] >= 'A' && text[i] <= 'Z' || text[i] >= '2' && text[i] <= '7') {
			run++
			continue
		}
		if run == length {
			text = text[:i-run] + mask + text[i:]
			i += len(mask) - run
		}
		run = 0
	}
	return text
}
