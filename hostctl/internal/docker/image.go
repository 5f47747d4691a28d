package docker

import (
	"context"
	"fmt"
	"io"

	"github.com/distribution/reference"
	"github.com/docker/docker/api/types/image"
	"github.com/docker/docker/api/types/registry"
	"github.com/docker/docker/pkg/jsonmessage"
	"github.com/moby/term"

	"bulkhead/hostctl/internal/program"
	"bulkhead/internal/fault"
)

// Docker's config file keeps the default registry's login under a key of its own.
const (
	defaultRegistry    = "docker.io"
	defaultRegistryKey = "https://index.docker.io/v1/"
)

func (e *Engine) inspectImage(ctx context.Context, name string) (image.InspectResponse, error) {
	return query(ctx, e, "find the image "+name, func(ctx context.Context) (image.InspectResponse, error) {
		return e.api.ImageInspect(ctx, name)
	})
}

// HasImage reports whether the engine has an image.
func (e *Engine) HasImage(ctx context.Context, name string) (bool, error) {
	_, err := e.inspectImage(ctx, name)
	if fault.CodeOf(err) == fault.NotFound {
		return false, nil
	}
	return err == nil, err
}

// Pull fetches an image with the user's own logins. Progress is drawn as bars
// on a terminal, and as plain lines anywhere else.
func (e *Engine) Pull(ctx context.Context, name string, progress io.Writer) error {
	ctx, cancel := program.WithTimeout(ctx, e.Limits.Build, "the pull of "+name)
	defer cancel()
	login, err := e.login(name)
	if err != nil {
		fmt.Fprintf(progress, "Pulling without a login: %v\n", err)
	}
	messages, err := e.api.ImagePull(ctx, name, image.PullOptions{RegistryAuth: login})
	if err == nil {
		defer messages.Close()
		descriptor, isTerminal := term.GetFdInfo(progress)
		err = jsonmessage.DisplayJSONMessagesStream(messages, progress, descriptor, isTerminal, nil)
	}
	return e.toFault(ctx, "pull "+name, err)
}

func (e *Engine) login(name string) (string, error) {
	named, err := reference.ParseNormalizedNamed(name)
	if err != nil {
		return "", err
	}
	key := reference.Domain(named)
	if key == defaultRegistry {
		key = defaultRegistryKey
	}
	saved, err := e.config.GetAuthConfig(key)
	if err != nil {
		return "", err
	}
	return registry.EncodeAuthConfig(registry.AuthConfig{
		Username: saved.Username, Password: saved.Password, ServerAddress: saved.ServerAddress,
		IdentityToken: saved.IdentityToken, RegistryToken: saved.RegistryToken,
	})
}
