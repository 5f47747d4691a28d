package secrets

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"bulkhead/agent/internal/fs/roots"
	"bulkhead/agent/internal/fs/roots/rootstest"
	"bulkhead/internal/fault"
)

// workspace returns a masker for a new folder that has the files, and a function that changes them.
func workspace(t *testing.T, files map[string]string) (*Masker, func(map[string]string)) {
	t.Helper()
	w := rootstest.New(t, roots.Policy{Hide: []string{"secrets.*"}}, nil)
	masker := &Masker{}
	hidden := NewHiddenFiles(w.Set, masker)
	change := func(files map[string]string) {
		rootstest.Tree(files).Write(t, w.Dir)
		hidden.Refresh(t.Context())
	}
	change(files)
	return masker, change
}

func expect(t *testing.T, m *Masker, masked map[string]string) {
	t.Helper()
	for text, want := range masked {
		if got := m.Mask(text); got != want {
			t.Errorf("%q became %q, and not %q", text, got, want)
		}
	}
}

func TestSecretsAreMaskedAndOrdinarySettingsAreNot(t *testing.T) {
	const env = `# the shop
export API_KEY=abc-123-def # for staging
QUOTED="two words \"4\" you9x8y7z"
SESSION_SECRET='with # inside'
HOOK=https://example.invalid/T0B1C2D3E4/x
DATABASE_URL=postgres://app:s3cr3t-pw@db/app
# OLD_TOKEN=retired-token-1
PEM="first9line8here7\nsecond9line8here"
NODE_ENV=development
REGION=us-east-1
BASE=http://localhost:3000/api/v1
DB_PASSWORD=postgres
SHARED_SECRET=change-me-please
`
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(env)
	for name, saved := range map[string]string{"plain": env, "BOM and CRLF": "\uFEFF" + strings.ReplaceAll(env, "\n", "\r\n"), "UTF-16": utf16} {
		t.Run(name, func(t *testing.T) {
			m, _ := workspace(t, map[string]string{"api/.env": saved, "api/.env.example": "SHARED_SECRET=change-me-please", ".gitignore": ".env"})
			const ordinary = "development us-east-1 http://localhost:3000/api/v1 postgres change-me-please for staging"
			expect(t, m, map[string]string{
				"<abc-123-def>":                        "<[masked:API_KEY]>",
				`two words "4" you9x8y7z`:              "[masked:QUOTED]",
				`{"out":"two words \"4\" you9x8y7z"}`:  `{"out":"[masked:QUOTED]"}`,
				"with # inside":                        "[masked:SESSION_SECRET]",
				"https://example.invalid/T0B1C2D3E4/x": "[masked:HOOK]",
				"password s3cr3t-pw was refused":       "password [masked:DATABASE_URL] was refused",
				"retired-token-1":                      "[masked:OLD_TOKEN]",
				"first9line8here7\nsecond9line8here":   "[masked:PEM]\n[masked:PEM]",
				ordinary:                               ordinary,
			})
		})
	}
}

func TestOtherKindsOfHiddenFileAreMasked(t *testing.T) {
	const begin = "-----BEGIN PRIVATE KEY-----\n"
	m, _ := workspace(t, map[string]string{
		"tls.key":      begin + "AAAAB3Nza1C2yc2E+AAA/DAQAB\nQk9EWTEyMzQ1Njc4OQ==\n",
		"public.pem":   "-----BEGIN CERTIFICATE-----\nPUBLIC1PUBLIC2PUBLIC3\n",
		"secrets.yaml": "db:\n  password: yaml-pass-1\n",
		"secrets.json": "{\n  \"apiKey\": \"json-key-22\",\n  \"token\":\"json-key-33\"\n}\n",
		"open.txt":     "TOKEN=not-hidden-44",
	})
	expect(t, m, map[string]string{
		begin + "AAAAB3Nza1C2yc2E+AAA/DAQAB\nQk9EWTEyMzQ1Njc4OQ==": begin + "[masked:tls.key]\n[masked:tls.key]",
		"yaml-pass-1 json-key-22 json-key-33":                      "[masked:password] [masked:apiKey] [masked:token]",
		"PUBLIC1PUBLIC2PUBLIC3 not-hidden-44":                      "PUBLIC1PUBLIC2PUBLIC3 not-hidden-44",
	})
}

func TestANewValueIsMaskedAndSoIsTheOneItReplaced(t *testing.T) {
	m, change := workspace(t, nil)
	change(map[string]string{".env": "TOKEN=first-value"})
	change(map[string]string{".env": "TOKEN=other-value"})
	expect(t, m, map[string]string{"first-value other-value": "[masked:TOKEN] [masked:TOKEN]"})
	if err := m.CheckUnmasked("x = [masked:TOKEN]"); fault.CodeOf(err) != Masked {
		t.Errorf("a change that holds a mask gave %v", err)
	}
	if err := m.CheckUnmasked("a page about [masked:NAME]"); err != nil {
		t.Error(err)
	}
}

func TestAStreamIsMaskedTheSameHoweverItIsSplit(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	word := func(n int) string { // Two letters make values overlap, and begin each other.
		letters := make([]byte, n)
		for i := range letters {
			letters[i] = "ab"[random.IntN(2)]
		}
		return string(letters)
	}
	for range 500 {
		first := word(minLength)
		values := []value{{"A", first}, {"B", first + word(3)}, {"C", word(minLength + 2)}}
		m := &Masker{}
		m.add(values)
		var text string
		for range 6 {
			text += word(random.IntN(5)) + values[random.IntN(len(values))].text
		}
		text += word(random.IntN(5))

		stream, got := Stream{Masker: m}, ""
		for piece := range slices.Chunk([]byte(text), 1+random.IntN(12)) {
			got += string(stream.Next(piece))
		}
		got += string(stream.End())
		if got != m.Mask(text) || slices.ContainsFunc(values, func(v value) bool { return strings.Contains(got, v.text) }) {
			t.Fatalf("with %v, %s became %s", values, text, got)
		}
	}
}

func TestOnlyVariablesThatHoldSecretsAreWithheld(t *testing.T) {
	kept := []string{
		"PATH=/bin", "PWD=/work", "OLDPWD=/", "GIT_AUTHOR_NAME=dev", "GIT_CONFIG_KEY_0=safe.directory", "TOKENIZERS_PARALLELISM=false",
		"MAX_OUTPUT_TOKENS=9", "TOKEN_FILE=/x", "HTTPS_PROXY=http://127.0.0.1:9", "KEYBOARD=us", "npm_config_cache=/x", "EMPTY_TOKEN=", "NPM_TOKEN=passed-on-1",
	}
	secret := []string{
		"GITHUB_TOKEN=withheld-1", "AWS_SECRET_ACCESS_KEY=x", "AWS_ACCESS_KEY_ID=x", "ANTHROPIC_API_KEY=x", "PGPASSWORD=x", "MYSQL_PWD=x", "STRIPE_KEY=x",
		"SSH_AUTH_SOCK=/tmp/agent", "DATABASE_URL=postgres://a:b@db/c", "ODD=ghp_" + strings.Repeat("a1", 18),
	}
	m := &Masker{}
	variables := NewVariables([]string{"NPM_TOKEN"}, m)
	if got := variables.Filter(slices.Concat(secret, kept)); !slices.Equal(got, kept) {
		t.Errorf("commands get %q", got)
	}
	expect(t, m, map[string]string{"withheld-1 passed-on-1 /tmp/agent": "[masked:GITHUB_TOKEN] [masked:NPM_TOKEN] /tmp/agent"})
	names := fault.Names{PassSetting: "--pass-env"}
	if got := variables.Explain(names, "set GITHUB_TOKEN first"); !strings.Contains(got, "--pass-env GITHUB_TOKEN") || variables.Explain(names, "$NPM_TOKEN") != "" {
		t.Errorf("the advice is %q", got)
	}
}

func TestStoresAreFoundWhereverTheyLead(t *testing.T) {
	top, _ := filepath.EvalSymlinks(t.TempDir())
	home := top + "/h[o]me"
	rootstest.Tree{"dotfiles/aws/credentials": "", "a.yaml": "", "b.yaml": ""}.Write(t, top)
	rootstest.Tree{
		".ssh/id": "", ".ssh/known_hosts": "", ".kube/config": "", ".gitconfig": "", ".zsh_history": "",
		".npmrc": "registry=http://mirror.invalid\n# _authToken=", ".yarnrc.yml": "\uFEFFnpmAuthToken: x",
	}.Write(t, home)
	if err := os.Symlink(top+"/dotfiles/aws", home+"/.aws"); err != nil {
		t.Fatal(err)
	}
	env := []string{"HOME=" + home, "KUBECONFIG=" + top + "/a.yaml:" + top + "/b.yaml", "NETRC=/dev/null", "GNUPGHOME=" + home, "CODEX_HOME=relative"}
	stores := NewStores(env, []string{home + "/.kube", home + "/.ssh/known_hosts"})
	for path, want := range map[string]bool{
		home + "/.ssh/id": true, home + "/.zsh_history": true, home + "/.yarnrc.yml": true, top + "/dotfiles/aws/credentials": true, top + "/b.yaml": true,
		home + "/.ssh/known_hosts": false, home + "/.kube/config": false, home + "/.gitconfig": false, home + "/.npmrc": false, os.DevNull: false,
	} {
		if stores.Covers(path) != want {
			t.Errorf("%s: covered is %v", path, !want)
		}
	}
}
