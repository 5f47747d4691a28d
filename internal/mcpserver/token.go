package mcpserver

import (
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"bulkhead/internal/fault"
)

// TokenUnavailable is the code of a token file that cannot be used.
const TokenUnavailable fault.Code = "TOKEN_UNAVAILABLE"

// TokenFile is the path of a file that holds a generated token, on one line,
// with mode 0600. Several processes may share one.
type TokenFile string

// Load returns the token, generating it on first use. It reads the file each
// time, so that a rotation takes effect in every server at once.
func (f TokenFile) Load() (string, error) {
	content, err := os.ReadFile(string(f))
	if errors.Is(err, fs.ErrNotExist) {
		// Link fails if the file exists, so racing processes agree on one token.
		if err = f.generate(os.Link); err == nil || errors.Is(err, fs.ErrExist) {
			content, err = os.ReadFile(string(f))
		}
	}
	token := strings.TrimSpace(string(content))
	if err == nil && !ValidToken(token) {
		err = errors.New(string(f) + " does not hold one")
	}
	if err != nil {
		return "", fault.New(TokenUnavailable, "cannot load the token: %w", err).Next("Delete the file to get a new token, or set BULKHEAD_TOKEN.")
	}
	return token, nil
}

// Rotate replaces the token.
func (f TokenFile) Rotate() error {
	if err := f.generate(os.Rename); err != nil {
		return fault.New(TokenUnavailable, "cannot replace the token: %w", err).Next("Check that %s is writable.", filepath.Dir(string(f)))
	}
	return nil
}

func (f TokenFile) generate(place func(from, to string) error) error {
	temporary, err := os.CreateTemp(filepath.Dir(string(f)), ".token-")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(temporary.Name()) }() // After a rename it is already gone.
	_, err = temporary.WriteString(rand.Text() + "\n")
	if err := errors.Join(err, temporary.Sync(), temporary.Close()); err != nil {
		return err
	}
	return place(temporary.Name(), string(f))
}

// ValidToken reports whether token can stand unescaped in a URL's path and in
// a command line: it has only letters, digits and the characters -_.~+=.
func ValidToken(token string) bool {
	const allowed = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_.~+="
	return strings.Trim(token, ".") != "" && strings.Trim(token, allowed) == ""
}

// SameToken compares in constant time. An empty token matches nothing.
func SameToken(given, want string) bool {
	return want != "" && subtle.ConstantTimeCompare([]byte(given), []byte(want)) == 1
}
