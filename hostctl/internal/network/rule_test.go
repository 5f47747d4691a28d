package network

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestARuleHasOneSpellingOrIsRefused(t *testing.T) {
	for text, want := range map[string]string{
		"Example.COM.": "example.com", "*.example.com:0443": "*.example.com:443", "localhost:8080": "localhost:8080",
		"[2001:DB8::1]:443": "[2001:db8::1]:443", "203.0.113.7": "203.0.113.7", "NPM": "npm", "origin": "origin",
		"": "", "*": "", "nmp": "", "a.*.com": "", "*example.com": "", "https://example.com": "", "example.com/a": "", "example.com:0": "",
		"example.com:65536": "", "a b.com": "", "0x7f.1": "", "*.203.0.113.7": "", "[fe80::1%eth0]:80": "", "bücher.example": "", "a.com\n": "",
	} {
		rule, err := ParseRule(text)
		if rule.Name != want || (err == nil) != (want != "") {
			t.Errorf("%q gave %q, %v", text, rule.Name, err)
		}
	}
}

func TestLaterRulesOverrideEarlierOnes(t *testing.T) {
	for _, c := range []struct {
		rules, target string
		want          verdict
	}{
		{"a.com", "a.com:443", publicOnly},
		{"a.com", "a.com:22", denied},
		{"a.com", "b.a.com:443", denied},
		{"*.a.com", "c.b.a.com:80", publicOnly},
		{"*.a.com", "a.com:443", denied},
		{"*.a.com", "nota.com:443", denied},
		{"*.a.com:22", "b.a.com:22", publicOnly},
		{"b.a.com:443 *.a.com", "b.a.com:443", anyAddress},
		{"a.com:22 !a.com", "a.com:22", denied},
		{"*.a.com !b.a.com", "b.a.com:443", denied},
		{"*.a.com !b.a.com", "c.a.com:443", publicOnly},
		{"b.a.com:443 !*.a.com b.a.com", "b.a.com:443", publicOnly},
		{"origin npm", "origin:443", denied},
	} {
		target, _ := parseEndpoint(c.target)
		equal(t, c.rules+" for "+c.target, decide(parseRules(t, strings.Fields(c.rules)...), target), c.want)
	}
}

func TestACredentialsErrorDoesNotRepeatASecret(t *testing.T) {
	for _, text := range []string{"s3cret", "A=s3cret", "s3cret-1=https://a.example", "A=https://me:s3cret@a.example", "A=https://a.example?key=s3cret"} {
		if _, err := ParseCredential(text); err == nil || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%q gave %v", text, err)
		}
	}
}

func TestRegistriesAreReadWithoutLoginsOrTheContainersOwnAddresses(t *testing.T) {
	output := sectionMark + "npm\nhttps://me:pw@mirror.example/npm/\n@a:registry = \"http://10.0.0.1:4873/\"\n" +
		sectionMark + "go\nhttps://a.example,http://localhost:3000|https://a.example/b,direct\nhttp://0.0.0.0/ http://169.254.0.9/\n"
	equal(t, "npm", strings.Join(RegistriesIn(output, "npm"), " "), "mirror.example:443 10.0.0.1:4873")
	equal(t, "go", strings.Join(RegistriesIn(output, "go"), " "), "a.example:443")
	equal(t, "pip", len(RegistriesIn(output, "pip")), 0)
}

func TestAProjectsEcosystemsAreFoundByItsFiles(t *testing.T) {
	folder := t.TempDir()
	for _, name := range []string{"go.mod", "services/api/requirements-dev.txt", "node_modules/a/package.json", ".cache/pom.xml", "a/b/c/Cargo.toml"} {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(folder, name)), 0o755))
		must(t, os.WriteFile(filepath.Join(folder, name), nil, 0o644))
	}
	equal(t, "ecosystems", strings.Join(EcosystemsOf(folder), " "), "go pip")
}

func TestDenyingAHostRemovesItsLogins(t *testing.T) {
	policy := Policy{
		Rules: []Rule{{Name: Origin}}, Remote: "https://git.a.com/app", PushBranch: "work",
		Credentials: []Credential{{"A", "https://api.a.com/v1"}, {"B", "https://b.com"}},
	}
	policy.Add(Rule{Name: "*.a.com", Deny: true})
	if policy.Has(Origin) || policy.PushBranch != "" || len(policy.Credentials) != 1 || policy.Credentials[0].Variable != "B" {
		t.Errorf("the policy is %+v", policy)
	}
}

// The scripts only look whether cargo and mvn exist, so empty programs stand in for them.
func TestCargosAndMavensMirrorsReplaceTheirDefaults(t *testing.T) {
	if _, err := exec.LookPath("sh"); err != nil {
		t.Skip("there is no sh")
	}
	home := t.TempDir()
	write := func(name, content string) {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(home, name)), 0o755))
		must(t, os.WriteFile(filepath.Join(home, name), []byte(content), 0o755))
	}
	registries := func() (cargo, maven []string) {
		cmd := exec.Command("sh", "-c", RegistryScript([]string{"cargo", "maven"}))
		cmd.Env = []string{"HOME=" + home, "PATH=" + filepath.Join(home, "bin") + ":/usr/bin:/bin"}
		output, err := cmd.Output()
		must(t, err)
		return RegistriesIn(string(output), "cargo"), RegistriesIn(string(output), "maven")
	}
	write("bin/cargo", "")
	write("bin/mvn", "")
	write("conf/settings.xml", "<!-- <mirrorOf>*</mirrorOf>\n<url>https://comment.example</url> --><mirrorOf>external:http:*</mirrorOf><url>http://0.0.0.0/</url>")
	cargo, maven := registries()
	equal(t, "how many defaults", [2]int{len(cargo), len(maven)}, [2]int{2, 1})

	write(".cargo/config.toml", "[source.crates-io]\r\nreplace-with = 'm'\r\n[source.m]\r\n# registry = 'https://comment.example'\r\nregistry = \"sparse+https://crates.example/index/\"\r\n")
	write(".m2/settings.xml", "\uFEFF<settings xmlns=\"http://schema.example/\"><mirrorOf>central</mirrorOf>\r\n<url>\r\n https://jars.example:8443/m2</url></settings>")
	cargo, maven = registries()
	equal(t, "the mirrors", strings.Join(append(cargo, maven...), " "), "crates.example:443 jars.example:8443")
}
