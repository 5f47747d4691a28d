package docker

import (
	"cmp"
	"io"
	"os"
	"path/filepath"

	"github.com/docker/cli/cli/config"
	contexts "github.com/docker/cli/cli/context"
	endpoints "github.com/docker/cli/cli/context/docker"
	"github.com/docker/cli/cli/context/store"
	"github.com/docker/docker/client"

	"bulkhead/hostctl/internal/program"
	"bulkhead/internal/fault"
)

// Open chooses the engine from DOCKER_HOST, DOCKER_CONTEXT or the current context, in that
// order. If none is set, it uses fallback or the system's default. It does not contact the
// engine.
func Open(fallback string, limits program.Limits) (*Engine, error) {
	engine := &Engine{config: config.LoadDefaultConfigFile(io.Discard), Limits: limits}
	options, err := engine.locate(fallback)
	if err == nil {
		engine.api, err = client.NewClientWithOpts(options...)
	}
	if err != nil {
		return nil, fault.New(fault.InvalidSetting, "the Docker engine's address is not usable: %w", err).
			Next("Check DOCKER_HOST, DOCKER_CONTEXT and `docker context ls`.")
	}
	return engine, nil
}

func (e *Engine) locate(fallback string) ([]client.Opt, error) {
	host := os.Getenv(client.EnvOverrideHost)
	name := cmp.Or(os.Getenv("DOCKER_CONTEXT"), e.config.CurrentContext, "default")
	if host != "" || name == "default" {
		e.Host = cmp.Or(host, fallback, client.DefaultDockerHost)
		return defaultEndpoint(e.Host).ClientOpts()
	}

	saved := store.New(config.ContextStoreDir(), store.NewConfig(nil,
		store.EndpointTypeGetter(endpoints.DockerEndpoint, func() any { return &endpoints.EndpointMeta{} })))
	metadata, err := saved.GetMetadata(name)
	if err != nil {
		return nil, err
	}
	meta, err := endpoints.EndpointFromContext(metadata)
	if err != nil {
		return nil, err
	}
	endpoint, err := endpoints.WithTLSData(saved, name, meta)
	if err != nil {
		return nil, err
	}
	e.Host = endpoint.Host
	return endpoint.ClientOpts()
}

// defaultEndpoint takes TLS from the variables as the docker command does. The
// client's own reading differs: without DOCKER_CERT_PATH it uses no TLS at all.
func defaultEndpoint(host string) *endpoints.Endpoint {
	endpoint := &endpoints.Endpoint{EndpointMeta: endpoints.EndpointMeta{Host: host}}
	if verify := os.Getenv(client.EnvTLSVerify) != ""; verify || os.Getenv("DOCKER_TLS") != "" {
		read := func(name string) []byte {
			// A missing file shows as a failed handshake.
			content, _ := os.ReadFile(filepath.Join(cmp.Or(os.Getenv(client.EnvOverrideCertPath), config.Dir()), name))
			return content
		}
		endpoint.SkipTLSVerify = !verify
		endpoint.TLSData = &contexts.TLSData{CA: read("ca.pem"), Cert: read("cert.pem"), Key: read("key.pem")}
	}
	return endpoint
}
