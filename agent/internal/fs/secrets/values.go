package secrets

import (
	"cmp"
	"os"
	"regexp"
	"strconv"
	"strings"
)

const (
	// minLength is the length of the shortest value that is masked. A shorter one would match by chance.
	minLength = 8
	// maxLength bounds how much of a command's output may have to wait for the rest of a value.
	maxLength = 8 << 10
	// wordLength is the length from which a run of letters or of digits is not taken for a word or a number.
	wordLength = 12
)

// value is a secret, and the name that its mask shows.
type value struct{ name, text string }

var (
	// assignment matches a line of a .env file, and the simple lines of YAML, JSON, TOML and INI.
	assignment  = regexp.MustCompile(`^(?:export\s+|-\s+)?["']?([A-Za-z_][\w.-]*)["']?\s*(?:=|:\s)\s*(.*)$`)
	quoted      = regexp.MustCompile(`^"((?:[^"\\]|\\.)*)"|^'([^']*)'|^` + "`([^`]*)`")
	comment     = regexp.MustCompile(`\s+#.*`)
	urlPassword = regexp.MustCompile(`://[^\s/:@]*:([^\s@]+)@`)
	pieces      = regexp.MustCompile(`[A-Za-z0-9]+`)
	oneWord     = regexp.MustCompile(`^(?:[A-Za-z]+|[0-9]+)$`)
	// plainPiece matches a word, a number, or a word with a short number after it, such as python3.
	plainPiece = regexp.MustCompile(`^(?:[A-Za-z]+[0-9]{0,2}|[0-9]+)$`)
	notInName  = regexp.MustCompile(`[^\w.-]`)
)

// valuesIn finds the secrets in the text of a hidden file. A line that assigns nothing counts
// if it has no spaces, as in the body of a private key.
func valuesIn(fileName, content string) (values []value) {
	if strings.HasPrefix(content, "-----BEGIN CERTIFICATE") && !strings.Contains(content, "PRIVATE KEY") {
		return nil
	}
	for _, line := range strings.FieldsFunc(content, func(r rune) bool { return r == '\n' || r == '\r' }) {
		line = strings.TrimSpace(strings.TrimLeft(line, "# \t")) // A key that is commented out may still work.
		parts := assignment.FindStringSubmatch(strings.Replace(line, `":"`, `": "`, 1))
		if parts != nil && strings.Trim(parts[2], "=") != "" { // Base64 can end in an equals sign.
			values = append(values, valuesOf(parts[1], unquote(parts[2]))...)
		} else if !strings.ContainsAny(line, " \t") {
			values = append(values, valuesOf(fileName, strings.Trim(line, `"'`))...)
		}
	}
	return values
}

func unquote(written string) string {
	parts := quoted.FindStringSubmatch(written)
	if parts == nil {
		return comment.ReplaceAllString(written, "")
	}
	if unescaped, err := strconv.Unquote(parts[0]); err == nil && parts[1] != "" {
		return unescaped
	}
	return cmp.Or(parts[1], parts[2], parts[3])
}

// valuesOf returns what to mask of one setting. Ordinary settings, such as "development" and
// "http://localhost:3000", are left, since they also occur in the source that a model must edit.
func valuesOf(name, text string) (values []value) {
	secret := isSecretName(name)
	name = notInName.ReplaceAllString(name, "_")
	name = name[:min(len(name), 40)]
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		if password := urlPassword.FindStringSubmatch(line); password != nil && worthMasking(password[1], true) {
			values = append(values, value{name, password[1]})
		}
		if worthMasking(line, secret) {
			values = append(values, value{name, line})
		}
	}
	return values
}

func worthMasking(text string, secret bool) bool {
	switch {
	case len(text) < minLength || len(text) > maxLength || strings.HasPrefix(text, "-----") || strings.HasPrefix(text, "${"):
		return false
	case strings.HasPrefix(text, "/") && exists(text): // The setting names the file that holds the secret.
		return false
	case secret:
		return len(text) >= wordLength || !oneWord.MatchString(text)
	}
	for _, piece := range pieces.FindAllString(text, -1) {
		if len(piece) >= wordLength || len(piece) >= minLength && !plainPiece.MatchString(piece) {
			return true
		}
	}
	return false
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
