package audit

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

// mask stands for a credential.
const mask = "***"

// The forms of a credential's value. Each stops short of what a shell would run,
// since masking that would hide a command from the log. \x60 is a backquote.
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
	// login is user:password, either of which may be the secret.
	login     = `(?:'[^'\s:]*:[^'\n]*'|\\?"[^"\s:(\x60]*:(?:` + inDouble + `)?"|(?:` + word + `)?:` + quotedWord + `?)`
	parameter = `[^\s"'$;&|<>#\x60]+`
)

// secretName is how the names of secret variables, flags and parameters end.
const secretName = `(?:token|secret|password|passwd|passphrase|_pass|_pwd|credentials?|(?:api|access|secret|private)[_-]?key)`

// given is the ways in which a secret's name leads to its value: NAME=x and
// --name x in a shell, and in a file that a command writes or sends, NAME = x,
// "name": x and YAML's name: x. The last must start a line, or it would be prose.
const given = secretName + `=|(?:--[\w-]*|:_auth)` + secretName + ` +|` +
	secretName + `[ \t]+[:?]?=[ \t]*|` + secretName + `\\?["'] ?: *|\n[ \t-]*[\w.-]*` + secretName + `: +`

// rule masks what its pattern matches after the first group and before the second.
type rule struct {
	// clues are in lower case. Text with none of them is spared the pattern,
	// which is compiled only when first needed.
	clues   []string
	pattern func() *regexp.Regexp
}

type secrets struct {
	token string
	rules []rule
}

func newSecrets(token string) secrets {
	when := func(pattern string, clues ...string) rule {
		return rule{clues, sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })}
	}
	names := []string{"token", "secret", "pass", "_pwd", "credential", "key"}
	return secrets{token, []rule{
		// A password may hold an unescaped slash.
		when(`(://)[^\s/:@\[]*:\d*[^\s@\d/][^\s@]*(@)`, "@"),
		when(`(://)[^\s/"']+(@)`, "@"),
		// In me:123/x@host, either name may be the host, so both are kept. Only
		// /@, as in a scoped package's address, is taken for a path.
		when(`(://[^\s/:@\[]*:)\d*/[^\s@?"';&|<>()\x60]*[^\s@?"';&|<>()\x60/](@)`, "@"),
		when(`(://[^\s/]+/t/)[\w.~+=-]+`, "/t/"),
		when(`(?i)([?&](?:key|sig|auth|jwt|[\w-]*(?:signature|`+secretName+`))=)`+parameter, append(names, "sig", "auth=", "jwt=")...),
		when(`(?i)(authorization["']?:\s*["']?(?:\w+ +)?|\bbearer +|(?:-token|api-key): *)`+word, "authorization", "bearer", "-token:", "api-key:"),
		when(`(?i)(`+given+`)(?:`+quoted+`|`+operand+`)`, names...),
		when(`(\s(?:-[a-zA-Z]*u *|--(?:proxy-)?user[ =]))`+login, "curl"),
		when(`\b(gh[pousr]_|github_pat_|glpat-|npm_|xox[abprs]-|sk-)[\w-]{20,}|\bAKIA[A-Z0-9]{16}\b`,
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
		if slices.ContainsFunc(r.clues, func(clue string) bool { return strings.Contains(lower, clue) }) {
			text = r.pattern().ReplaceAllString(text, "${1}"+mask+"${2}")
		}
	}
	return text
}

// maskGenerated masks what has the shape of crypto/rand's Text, which makes the
// agent's tokens. That covers one that was rotated a moment ago, and reads no file.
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
