package docker

import "testing"

func TestOnlyAContainerThatComposeMadeIsPartOfItsProject(t *testing.T) {
	c := Container{Labels: map[string]string{projectLabel: "shop"}}
	if project := c.Project(); project != "" {
		t.Errorf("with only the label that its image has: got %q", project)
	}
	c.Labels[memberLabel] = "1a2b"
	if project := c.Project(); project != "shop" {
		t.Errorf("got %q", project)
	}
}
