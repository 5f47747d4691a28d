package audit

import (
	"crypto/rand"
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestContentAppearsOnlyAsItsSize(t *testing.T) {
	for arguments, want := range map[string]string{
		``: `{}`,
		`{"path":"a","content":"é\n\u00e9😀\\"}`:                           `{"path":"a","content":{"bytes":10}}`,
		`{"content":"\ud83d\ude00\u20ac\u0000"}`:                          `{"content":{"bytes":8}}`,
		`{"edits":[{"old_string":"ab","newText":"c","replaceAll":true}]}`: `{"edits":[{"old_string":{"bytes":2},"newText":{"bytes":1},"replaceAll":true}]}`,
		`{"edits":"[{\"oldText\":\"x\"}]"}`:                               `{"edits":{"bytes":17}}`,
		`{"file_text":"misspelt","paths":["a","b"],"limit":"5"}`:          `{"file_text":{"bytes":8},"paths":["a","b"],"limit":"5"}`,
		`{"command":"cat","stdin":"abc","path":{"text":"x"}}`:             `{"command":"cat","stdin":{"bytes":3},"path":{"text":{"bytes":1}}}`,
		`{"content":["line","line"]}`:                                     `{"content":[{"bytes":4},{"bytes":4}]}`,
		`"a file"`:                                                        `{"bytes":6}`,
		`{"path":"a","content":"torn`:                                     `{"bytes":27}`,
	} {
		if got := summarizeArguments([]byte(arguments), newSecrets("").redact); string(got) != want {
			t.Errorf("%s gave %s", arguments, got)
		}
	}
}

func TestWhatIsCutSaysHowMuchIsMissing(t *testing.T) {
	long := `{"paths":[` + strings.Repeat(`"0123456789abc",`, 2000) + `"last"],"command":"` + strings.Repeat("é", 1000) + `","force":true}`
	got := string(summarizeArguments([]byte(long), newSecrets("").redact))
	if want := `"… 977 more"],"command":"` + strings.Repeat("é", 128) + `… 1744 more bytes","force":true}`; !strings.HasSuffix(got, want) {
		t.Errorf("it ends %s", got[len(got)-len(want):])
	}
}

func FuzzAnyArgumentsGiveBoundedJSON(f *testing.F) {
	for _, seed := range []string{
		`{"path":"a","edits":[{"oldText":"\u00e9\""}]}`, "{\"path\":\"\xff\\ud800\",\"\xff\":1}", `[1e9,null]`, `{"a":1,}`, `{"a"`, `]`, `{"a":]`,
		strings.Repeat("[", 50) + strings.Repeat("]", 50), "{" + strings.Repeat(`"path":"\u0000",`, 5000) + `"a":1}`,
	} {
		f.Add([]byte(seed))
	}
	redact := newSecrets("").redact
	f.Fuzz(func(t *testing.T, arguments []byte) {
		// An escape can make a byte six times as long.
		if got := summarizeArguments(arguments, redact); !json.Valid(got) || !utf8.Valid(got) || len(got) > 7*maxArguments {
			t.Errorf("got %d bytes: %.200q", len(got), got)
		}
	})
}

func TestCredentialsAreMasked(t *testing.T) {
	s, key := newSecrets("chosen-by-the-user"), strings.Repeat("a1", 18)
	for text, want := range map[string]string{
		"git clone https://me:hunter2@example.com/r.git":               "git clone https://***@example.com/r.git",
		"https://onlytoken@example.com/a@b":                            "https://***@example.com/a@b",
		"postgres://me:p@ssw$rd@db/x":                                  "postgres://***@db/x",
		"https://me:pa/ss@example.com":                                 "https://***@example.com",
		"git clone https://me:123/x@example.com/r.git":                 "git clone https://me:***@example.com/r.git",
		"https://me:/x/y@example.com redis://:a/b@cache":               "https://me:***@example.com redis://***@cache",
		"echo 'API_KEY = k1' >>a; echo token\t:= 'a b' >b":             "echo 'API_KEY = ***' >>a; echo token\t:= *** >b",
		"DB_PASS=a MYSQL_PWD=b SECRET =c":                              "DB_PASS=*** MYSQL_PWD=*** SECRET =***",
		`curl -d '{"password": "a b","id":1}' -d "{\"token\":\"c\"}"`:  `curl -d '{"password": ***,"id":1}' -d "{\"token\":***}"`,
		"cat >a.yml <<E\ndb:\n  - db_password: a\nE":                   "cat >a.yml <<E\ndb:\n  - db_password: ***\nE",
		"curl 'https://example.com/?a=1&access_token=x1&b=2'":          "curl 'https://example.com/?a=1&access_token=***&b=2'",
		"https://example.com/o?X-Amz-Signature=abc&key=def":            "https://example.com/o?X-Amz-Signature=***&key=***",
		"curl http://localhost:3001/t/another-agent/mcp":               "curl http://localhost:3001/t/***/mcp",
		`curl -H "Authorization: Basic YTpi" -H 'X-Api-Key: k1'`:       `curl -H "Authorization: Basic ***" -H 'X-Api-Key: ***'`,
		"curl -s -u me:hunter2 localhost":                              "curl -s -u *** localhost",
		"curl -s \\\n  -u me:a x && curl -su key: y":                   "curl -s \\\n  -u *** x && curl -su *** y",
		`curl -u 'me:a&b' --user "me:$c d" x`:                          "curl -u *** --user *** x",
		`DB_PASSWORD="a$x" sh -c "PASSWORD=\"b\" make"`:                `DB_PASSWORD=*** sh -c "PASSWORD=*** make"`,
		"curl 'http://localhost/?token=a(b&c=d'":                       "curl 'http://localhost/?token=***&c=d'",
		"npm config set //example.com/:_authToken a":                   "npm config set //example.com/:_authToken ***",
		`GH_TOKEN=abc PGPASSWORD='a b' AWS_SECRET_ACCESS_KEY="k" make`: "GH_TOKEN=*** PGPASSWORD=*** AWS_SECRET_ACCESS_KEY=*** make",
		"tool --password hunter2 --api-key=k":                          "tool --password *** --api-key=***",
		"echo ghp_" + key + " sk-" + key:                               "echo ghp_*** sk-***",
		"echo chosen-by-the-user " + rand.Text() + "," + rand.Text():   "echo *** ***,***",
	} {
		if got := s.redact(text); got != want {
			t.Errorf("%s\nbecame %s", text, got)
		}
	}
}

func TestOrdinaryTextAndCommandsAreNotMasked(t *testing.T) {
	s := newSecrets("")
	for _, text := range []string{
		"curl http://localhost:5173/@vite/client", "https://example.com/@scope/pkg@1.2.3", "git@example.com:me/r.git", "src/t/token.go",
		"grep -rn password src", "grep 'TOKEN=' a && rm 'b'", `TOKEN="a$(id)" make`, "curl localhost | sort -u names",
		"TOKEN=$(rm -rf src) make", `SECRET="$(cat .env)" make`, "docker run -u 1000:1000 image", "task-list-of-things-to-do-today.md",
		"TOKEN= make", "if token == other", "token = $(id)", "Fix the token: it expired", "OLDPWD=/a bypass=1 make", "http://[::1]:5173/@vite/client",
		"curl http://api:8080/users?mail=a@example.com", "curl http://api:80/;id;@x",
	} {
		if got := s.redact(text); got != text {
			t.Errorf("%s\nbecame %s", text, got)
		}
	}
}
