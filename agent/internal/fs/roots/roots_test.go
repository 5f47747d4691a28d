package roots_test

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"bulkhead/agent/internal/fs/roots"
	"bulkhead/agent/internal/fs/roots/rootstest"
	"bulkhead/internal/fault"
)

// neighbourhood is a root, app, among places that must stay out of reach.
// Whatever may not be read holds the word secret.
func neighbourhood(t testing.TB) (outer string, w rootstest.Workspace) {
	t.Helper()
	outer, err := filepath.EvalSymlinks(t.TempDir())
	rootstest.Must(t, err)
	rootstest.Tree{
		"app-secrets/f": "secret", "f": "secret", "alias": "-> app",
		"app/f": "top", "app/d/f": "nested", "app/.env": "secret", "app/state/f": "secret", "app/keys/f": "secret",
		"app/abs": "-> " + outer + "/app/d", "app/d/up": "-> ..", "app/out": "-> ../app-secrets", "app/absout": "-> " + outer,
		"app/loop": "-> loop", "app/env": "-> .env", "app/dangling": "-> ../nowhere", "app/d/tostate": "-> ../state",
		"app/.git/config": "", "app/togit": "-> .git", "app/.vscode": "-> d", "app/conf": "-> d",
		"app/bare/HEAD": "", "app/bare/objects/": "", "app/bare/refs/": "",
	}.Write(t, outer)
	policy := roots.Policy{Hide: []string{outer + "/alias/keys/"}, Protect: []string{"conf/prod.yml", "!.claude"}, StateDir: outer + "/alias/state"}
	return outer, rootstest.Open(t, policy, outer+"/alias")
}

func read(p roots.Path) (string, error) {
	if err := p.CheckRead(); err != nil {
		return "", err
	}
	file, _, err := p.Open()
	if err != nil {
		return "", err
	}
	defer file.Close()
	content, err := io.ReadAll(file)
	return string(content), err
}

func TestNamesResolveAsTheKernelWould(t *testing.T) {
	outer, w := neighbourhood(t)
	for name, want := range map[string]string{
		".": ".", "d//./f": "d/f", "abs/f": "d/f", "d/up/d/up/f": "f", "abs/../f": "f", "new/a/../b": "new/b",
		outer + "/alias/f": "f", outer + "/app/": ".", "../app/f": "f", "absout/app/f": "f",
	} {
		if p, err := w.Set.Resolve(name); err != nil || p.Rel != want || p.Abs != filepath.Join(w.Dir, want) {
			t.Errorf("%s: got %q (%s), %v; want %q", name, p.Rel, p.Abs, err, want)
		}
	}
	if p, err := w.Set.ResolveEntry("d/up/out"); err != nil || p.Rel != "out" {
		t.Errorf("the link itself: got %q, %v", p.Rel, err)
	}
}

func TestEachRefusalHasItsCode(t *testing.T) {
	outer, w := neighbourhood(t)
	const allowed fault.Code = ""
	for want, names := range map[fault.Code][]string{
		roots.Outside:         {"..", "../f", outer + "/app-secrets/f", "out/f", "dangling", "/", "new/../../f", "../f/x", "~/x"},
		roots.Hidden:          {".env", "env", "d/.ENV", ".env.local", "d/id_rsa", "tls.key", "keys/f", "keys/new", "state", "d/tostate/f"},
		roots.Protected:       {".git", "togit/config", "d/.GIT/hooks/x", "bare/hooks/x", ".vscode/tasks.json", "d/.mcp.json", ".devcontainer.json", ".gitconfig", "home/.config/git/config", "conf/prod.yml"},
		fault.InvalidArgument: {"", "loop", "a\x00b", `C:\app\f`, "file:///f", strings.Repeat("n", 256), strings.Repeat("n/", 3000)},
		roots.WrongType:       {"f/x"},
		allowed:               {".env.example", ".env.local.sample", ".envrc", "certifi/cacert.pem", "id_rsa.pub", ".gitignore", ".github/x", "d/conf/prod.yml", "statement", ".claude/x"},
	} {
		for _, name := range names {
			p, err := w.Set.Resolve(name)
			if err == nil {
				err = p.CheckWrite()
			}
			if want == allowed && err != nil || want != allowed && fault.CodeOf(err) != want {
				t.Errorf("%.40q: got %v, want %q", name, err, want)
			}
			if err != nil && strings.Contains(err.Error(), "app-secrets") && !strings.Contains(name, "app-secrets") {
				t.Errorf("%s: the message names a place outside: %v", name, err)
			}
		}
	}
}

func TestOnlyAVisibleDirectoryIsAPlaceToWork(t *testing.T) {
	_, w := neighbourhood(t)
	if p, err := w.Set.ResolveDir(""); err != nil || p.Abs != w.Dir {
		t.Errorf("no name gave %s, %v", p, err)
	}
	for name, want := range map[string]fault.Code{"f": roots.WrongType, "gone": fault.NotFound, "keys": roots.Hidden, "out": roots.Outside} {
		if _, err := w.Set.ResolveDir(name); fault.CodeOf(err) != want {
			t.Errorf("%s: got %v, want %s", name, err, want)
		}
	}
}

func TestLinkSwappedInAfterResolvingIsNotFollowed(t *testing.T) {
	for _, swap := range [][2]string{{"d", "../app-secrets"}, {"d", "keys"}, {"d", "state"}, {"d/f", "../.env"}, {"d/f", "../../f"}} {
		_, w := neighbourhood(t)
		p, err := w.Set.Resolve("d/f")
		rootstest.Must(t, err)
		rootstest.Must(t, os.RemoveAll(w.Dir+"/"+swap[0]))
		rootstest.Must(t, os.Symlink(swap[1], w.Dir+"/"+swap[0]))
		if content, err := read(p); fault.CodeOf(roots.Explain("read", "d/f", err)) != roots.Changed {
			t.Errorf("with %s -> %s: read %q, %v", swap[0], swap[1], content, err)
		}
	}
}

func TestNestedDirectoriesShareOneRootAndKeepTheirRules(t *testing.T) {
	outer, _ := neighbourhood(t)
	set, err := roots.Open([]string{outer + "/app/d", outer + "/app"}, roots.Policy{Hide: []string{"/f"}})
	rootstest.Must(t, err)
	defer set.Close()
	p, err := set.Resolve("f")
	if err != nil || len(set.Tops()) != 1 || p.Rel != "d/f" || !p.Hidden() || !p.Parent().ContainsRoot() {
		t.Errorf("got %q in %d roots, %v", p.Rel, len(set.Tops()), err)
	}
}

func TestUnusableSettingsAreRefused(t *testing.T) {
	outer, _ := neighbourhood(t)
	for dir, policy := range map[string]roots.Policy{"missing": {}, "f": {}, "app": {Hide: []string{"[a"}}, "app/d": {StateDir: outer + "/app"}} {
		if _, err := roots.Open([]string{outer + "/" + dir}, policy); fault.CodeOf(err) != fault.InvalidSetting {
			t.Errorf("%s with %v: %v", dir, policy, err)
		}
	}
}

func FuzzResolve(f *testing.F) {
	outer, w := neighbourhood(f)
	for _, seed := range []string{"d/up/abs/../f", "absout/app/out/../f", "new/../env", "d/tostate/f", outer + "/app/../app-secrets/f"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, name string) {
		p, err := w.Set.Resolve(name)
		if err != nil {
			return
		}
		if !filepath.IsLocal(p.Rel) || filepath.Join(w.Dir, p.Rel) != p.Abs {
			t.Fatalf("resolved to %q, %q", p.Rel, p.Abs)
		}
		if content, _ := read(p); content == "secret" {
			t.Fatalf("read a secret through %s", p)
		}
		if !filepath.IsAbs(name) {
			name = w.Dir + "/" + name
		}
		if kernels, err := os.Stat(name); err == nil {
			if ours, err := os.Lstat(p.Abs); err != nil || !os.SameFile(kernels, ours) {
				t.Errorf("the kernel leads elsewhere than %s (%v)", p, err)
			}
		}
	})
}
