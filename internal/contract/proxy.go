package contract

import (
	"net"
	"strings"
	"sync"
	"time"
)

// In a workspace that has an allowlist, the agent listens at ProxyAddress. It passes each
// connection to hostctl as one yamux stream, and hostctl speaks HTTP on it. A stream that hostctl
// opens holds one notice for the model, and the agent closes it once it has read that.
const (
	ProxyAddress = "127.0.0.1:3129"
	// MaxProxyConnections bounds the memory on both sides. Further connections wait.
	MaxProxyConnections = 256
)

// ProxyEnv returns the variables that send a command's traffic to ProxyAddress, as NAME=value.
func ProxyEnv() []string {
	env := []string{"NODE_USE_ENV_PROXY=1"}
	for _, variable := range []string{"http_proxy=http://" + ProxyAddress, "https_proxy=http://" + ProxyAddress, "no_proxy=localhost,127.0.0.1,::1"} {
		name, value, _ := strings.Cut(variable, "=")
		env = append(env, variable, strings.ToUpper(name)+"="+value)
	}
	return env
}

// For a login that hostctl adds, commands get a placeholder in the login's variable, and a URL under CredentialPath in another.
const (
	CredentialPlaceholder = "added-by-hostctl"
	CredentialPath        = "/credential/"
)

// StandsInForCredential reports whether a variable's value is one of those two, which are no secret.
func StandsInForCredential(value string) bool {
	return value == CredentialPlaceholder || strings.HasPrefix(value, "http://"+ProxyAddress+CredentialPath)
}

// EndReadsWith ends a yamux stream's reads as soon as its session has closed, unless stop was called first.
// Otherwise each waiting reader spins until the session gets to its stream, and many of them starve it for a minute.
func EndReadsWith(sessionClosed <-chan struct{}, stream net.Conn) (stop func()) {
	stopped := make(chan struct{})
	go func() {
		select {
		case <-sessionClosed:
			_ = stream.SetReadDeadline(time.Now()) // A stream's deadline cannot fail.
		case <-stopped:
		}
	}()
	return sync.OnceFunc(func() { close(stopped) })
}
