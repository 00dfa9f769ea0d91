//go:build clients

package main

import (
	"debug/buildinfo"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const (
	releasedModule = "github.com/bobbin-queue/bobbin"
	releaseTag     = "v0.0.1"
)

// toolIn runs a program with none of the developer's settings for bobbin or git.
// Git is kept to local repositories.
func toolIn(t *testing.T, dir, program string, args ...string) *exec.Cmd {
	command := exec.CommandContext(t.Context(), program, args...)
	command.Dir, command.Env = dir, slices.DeleteFunc(os.Environ(), func(pair string) bool {
		return strings.HasPrefix(pair, "BOBBIN_") || strings.HasPrefix(pair, "GIT_")
	})
	return withEnv(command, "GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_ALLOW_PROTOCOL=file")
}

// releaseRepository commits and tags the files as they are now, and returns its URL.
func releaseRepository(t *testing.T) string {
	repository := t.TempDir()
	outputOf(t, toolIn(t, repository, "git", "init", "--bare"))
	for _, args := range [][]string{{"add", "--all"}, {"commit", "--message", "Release"}, {"tag", releaseTag}} {
		common := []string{"--git-dir", repository, "--work-tree", ".", "-c", "user.name=Test", "-c", "user.email=test@example.test"}
		outputOf(t, toolIn(t, "../..", "git", append(common, args...)...))
	}
	return "file://" + repository
}

func cloneOf(t *testing.T, url string) string {
	clone := t.TempDir()
	outputOf(t, toolIn(t, clone, "git", "clone", url, "."))
	return clone
}

// requireMainJob has a binary, in an empty directory, keep messages through a crash and work them off.
func requireMainJob(t *testing.T, binary string) {
	dir := t.TempDir()
	require.Contains(t, outputOf(t, toolIn(t, dir, binary, "version")), "bobbin "+releaseTag+" ")
	var server process
	start := func() { server = startCommand(t, toolIn(t, dir, binary, "serve", "--listen", "127.0.0.1:0")) }
	run := func(line string) string {
		return outputOf(t, withEnv(toolIn(t, dir, binary, strings.Fields(line)...), "BOBBIN_URL="+server.url()))
	}
	start()
	run("queue create jobs")
	run("send jobs hem seam")
	server.kill(t)
	start()
	require.Equal(t, "hemseam", run("work jobs --until-empty -- cat"))
	requireAcked(t, server, 2)
	server.stop(t)
}

// requireNotices checks a file against the modules that the linker says are in a binary.
func requireNotices(t *testing.T, binary *buildinfo.BuildInfo, path string) {
	notices := shippedFile(t, path)
	require.NotEmpty(t, binary.Deps)
	wanted := []string{"==== Go " + binary.GoVersion + ": LICENSE", ": NOTICE ====", "Apache License", "Permission is hereby granted"}
	for _, module := range binary.Deps {
		wanted = append(wanted, "==== "+module.Path+" "+module.Version+": ")
	}
	for _, text := range wanted {
		require.True(t, strings.Contains(notices, text), "%s lacks %s", path, text)
	}
}

// relativeLink finds the path of a link in Markdown. One with a colon is a URL.
var relativeLink = regexp.MustCompile(`\]\(([^)#:]+)[)#]`)

// requireLinksResolve checks that an unpacked archive has every file that its pages link to.
func requireLinksResolve(t *testing.T, archive string) {
	pages, err := filepath.Glob(archive + "/docs/*.md")
	require.NoError(t, err)
	links := 0
	for _, page := range append(pages, archive+"/README.md", archive+"/CHANGELOG.md") {
		for _, link := range relativeLink.FindAllStringSubmatch(shippedFile(t, page), -1) {
			_, err := os.Stat(filepath.Join(filepath.Dir(page), link[1]))
			require.NoError(t, err, "%s has a dead link", page)
			links++
		}
	}
	require.Greater(t, links, len(pages))
}

func TestClientGoReleaserBuildsArchivesThatRun(t *testing.T) {
	clone, unpacked := cloneOf(t, releaseRepository(t)), t.TempDir()
	outputOf(t, toolIn(t, clone, condaProgram(t, "goreleaser"), "release", "--config", "cmd/bobbin/goreleaser.yaml"))
	name := func(system, processor string) string {
		return fmt.Sprintf("bobbin_%s_%s_%s", releaseTag[1:], system, processor)
	}
	for _, system := range []string{"linux", "darwin"} {
		for _, processor := range []string{"amd64", "arm64"} {
			outputOf(t, toolIn(t, unpacked, "tar", "-xzf", filepath.Join(clone, "dist", name(system, processor)+".tar.gz")))
			info, err := buildinfo.ReadFile(filepath.Join(unpacked, name(system, processor), "bobbin"))
			require.NoError(t, err)
			require.Regexp(t, "(?s)CGO_ENABLED=0.*GOARCH="+processor+".*GOOS="+system, info.String())
			requireNotices(t, info, filepath.Join(unpacked, name(system, processor), "THIRD_PARTY_NOTICES.txt"))
		}
	}
	require.NoError(t, os.RemoveAll(clone))
	ours := filepath.Join(unpacked, name(runtime.GOOS, runtime.GOARCH))
	require.FileExists(t, ours+"/docs/cli.md")
	require.FileExists(t, ours+"/cmd/bobbin/chart/templates/statefulset.yaml")
	require.FileExists(t, ours+"/alerts.yaml")
	requireLinksResolve(t, ours)
	requireFirstScreen(t, ours)
	requireMainJob(t, ours+"/bobbin")

	unit, err := os.ReadFile(ours + "/bobbin.service")
	require.NoError(t, err)
	installed := saveFile(t, t.TempDir(), "bobbin.service", strings.ReplaceAll(string(unit), "/usr/local/bin", ours))
	complaints, err := toolIn(t, unpacked, "systemd-analyze", "verify", installed).CombinedOutput()
	require.NoError(t, err, "%s", complaints)
	require.NotContains(t, string(complaints), "bobbin.service")
}

func TestClientGoInstallFromAGitURL(t *testing.T) {
	bin := t.TempDir()
	goEnv := func(name string) string { return strings.TrimSpace(outputOf(t, toolIn(t, ".", "go", "env", name))) }
	// A module cache of its own keeps this made-up release out of the real one,
	// which supplies the dependencies. -trimpath lets it share compiled packages.
	outputOf(t, withEnv(toolIn(t, bin, "go", "install", "-trimpath", "-modcacherw", releasedModule+"/cmd/bobbin@"+releaseTag),
		"GOBIN="+bin, "CGO_ENABLED=0", "GOMODCACHE="+t.TempDir(), "GOPRIVATE="+releasedModule, "GONOSUMDB=*",
		"GOPROXY=file://"+goEnv("GOMODCACHE")+"/cache/download,"+goEnv("GOPROXY"),
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url."+releaseRepository(t)+".insteadOf", "GIT_CONFIG_VALUE_0=https://"+releasedModule))
	requireFirstScreen(t, bin)
	requireMainJob(t, bin+"/bobbin")
}
