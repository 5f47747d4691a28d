package kube

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

func podOf(t *testing.T, members string) Pod {
	t.Helper()
	var o object
	if err := json.Unmarshal([]byte("{"+members+"}"), &o); err != nil {
		t.Fatal(err)
	}
	pod := Pod{uids: []string{"now"}}
	pod.read(o)
	return pod
}

const unschedulable = `"status": {"phase": "Pending", "conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": "0/3 nodes\nare available."}]}`

func TestAPodSaysWhyItDoesNotRun(t *testing.T) {
	const deleted, running = `"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}, `, `"containerStatuses": [{"name": "devpod", "state": {"running": {}}}]`
	for _, c := range []struct {
		members string
		phase   Phase
		cause   string
	}{
		{`"status": {"phase": "Running", ` + running + `}`, Running, ""},
		{`"status": {"phase": "Pending"}`, Starting, ""},
		{unschedulable, Starting, "its pod cannot be scheduled: 0/3 nodes are available"},
		{`"status": {"initContainerStatuses": [{"state": {"waiting": {"reason": "ErrImageNeverPull"}}}]}`, Starting, "its image cannot be pulled (ErrImageNeverPull)"},
		{deleted + `"status": {"phase": "Running", ` + running + `}`, Ended, "its pod is being deleted"},
		{deleted + `"status": {"conditions": [{"type": "DisruptionTarget", "status": "True", "reason": "PreemptionByScheduler"}]}`, Ended, "its pod was evicted (PreemptionByScheduler)"},
		{`"status": {"phase": "Failed", "reason": "Evicted", "message": "The node was low on resource: memory. "}`, Ended, "its pod was evicted: The node was low on resource: memory"},
		{`"status": {"phase": "Failed", "reason": "OutOfcpu"}`, Ended, "its pod has failed (OutOfcpu)"},
		// A sidecar keeps the pod's phase at Running.
		{`"status": {"phase": "Running", "containerStatuses": [{"name": "devpod", "state": {"terminated": {"reason": "OOMKilled", "exitCode": 137}}}]}`,
			Ended, "its pod ran out of memory, and the kernel ended all of it (OOMKilled)"},
	} {
		if pod := podOf(t, c.members); pod.Phase != c.phase || pod.Cause != c.cause {
			t.Errorf("%s: got %+v", c.members, pod)
		}
	}
}

func TestAnUnschedulablePodIsGivenUpOnUnlessANodeIsComing(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the test's kubectl is a shell script")
	}
	for events, want := range map[string]string{
		`{"reason": "TriggeredScaleUp", "involvedObject": {"uid": "now"}}`:                                             "<nil>",
		`{"reason": "TriggeredScaleUp", "involvedObject": {"uid": "earlier"}}`:                                         "0/3 nodes are available. Ask for less",
		`{"type": "Warning", "reason": "ProvisioningFailed", "message": "no class", "involvedObject": {"uid": "now"}}`: "ProvisioningFailed: no class",
	} {
		kubectl := filepath.Join(t.TempDir(), "kubectl")
		if err := os.WriteFile(kubectl, []byte("#!/bin/sh\necho '{\"items\": ["+events+"]}'"), 0o755); err != nil {
			t.Fatal(err)
		}
		said := 0
		w := watch{Client: Client{Kubectl: kubectl}, say: func(string, ...any) { said++ }}
		first, second := w.check(t.Context(), podOf(t, unschedulable)), w.check(t.Context(), podOf(t, unschedulable))
		if first != nil || said != 1 || !strings.Contains(fmt.Sprint(second), want) {
			t.Errorf("%s: got %v and %v, after %d lines", events, first, second, said)
		}
	}
}

func TestQuantitiesAreReadInEverySpelling(t *testing.T) {
	for text, want := range map[string]int64{"1Gi": 1 << 30, "1536Mi": 1536 << 20, "2G": 2e9, "1e9": 1e9, "128974848000m": 128974848, "77": 77, "": 0, "lots": 0} {
		if got := parseQuantity(text); got != want {
			t.Errorf("%q: got %d", text, got)
		}
	}
}

func TestATemplateKeepsAllThatTheUserWrote(t *testing.T) {
	const own = `{"metadata": {"labels": {"team": "007"}}, "spec": {"tolerations": [{"key": "gpu"}], "automountServiceAccountToken": true, "containers": [
		{"name": "sidecar", "image": "proxy"}, {"name": "devpod", "resources": {"limits": {"example.test/gpu": 1}}, "env": [{"name": "A", "value": "no"}]}]}}`
	template, err := ParseTemplate(own)
	if err != nil {
		t.Fatal(err)
	}
	resources := template.Resources("")
	resources.Set(1<<30, 0.5)
	if want := "limits.cpu=500m,limits.example.test/gpu=1,limits.memory=1048576Ki,requests.cpu=500m,requests.memory=1048576Ki"; resources.String() != want {
		t.Errorf("got the resources %s", resources)
	}
	once, _ := template.Complete(resources, false)
	if template, err = ParseTemplate(once); err != nil {
		t.Fatal(err)
	}
	if twice, err := template.Complete(resources, false); err != nil || twice != once {
		t.Errorf("completing it again gave %v:\n%s\nafter:\n%s", err, twice, once)
	}
	var manifest any
	if err := yaml.Unmarshal([]byte(once), &manifest); err != nil {
		t.Fatal(err)
	}
	const want = `{"metadata":{"labels":{"team":"007"}},"spec":{"automountServiceAccountToken":true,"containers":[{"image":"proxy","name":"sidecar"},` +
		`{"env":[{"name":"A","value":"no"}],"name":"devpod","resources":{"limits":{"example.test/gpu":"1"}},` +
		`"volumeMounts":[{"mountPath":"/var/lib/bulkhead/","name":"devpod","subPath":"bulkhead"}]}],` +
		`"initContainers":[{"name":"devpod-init","resources":{"limits":{"cpu":"500m","example.test/gpu":"1","memory":"1048576Ki"},` +
		`"requests":{"cpu":"500m","memory":"1048576Ki"}}}],"restartPolicy":"Never","tolerations":[{"key":"gpu"}]}}`
	if got, _ := json.Marshal(manifest); string(got) != want {
		t.Errorf("got %s", got)
	}
	if _, err := ParseTemplate("/no/such/file.yaml"); err == nil {
		t.Error("a missing file was taken for an empty template")
	}
}
