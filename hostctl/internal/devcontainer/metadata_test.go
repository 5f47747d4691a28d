package devcontainer

import (
	"slices"
	"testing"
)

func TestMetadataTakesTheLastUserAndResolvesOnlyTheContainersVariables(t *testing.T) {
	got := ReadMetadata(`[{"remoteUser":"a","remoteEnv":{"PATH":"${containerEnv:PATH}:/x","HOST":"${localEnv:KEY}"}},`+
		`{"postStartCommand":["true"]},{"remoteUser":"b","remoteEnv":{"ELSE":"${containerEnv:UNSET:usual}"}}]`, []string{"PATH=/bin"})
	if got.RemoteUser != "b" || !got.HasStartHook || !slices.Equal(got.RemoteEnv, []string{"ELSE=usual", "PATH=/bin:/x"}) {
		t.Errorf("got %+v", got)
	}
}
