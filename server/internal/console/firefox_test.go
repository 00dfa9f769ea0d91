//go:build clients

package console_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/server/internal/servertest"
)

// firefoxPreferences have it choose a free port for its driver, and keep it from reaching any named host.
const firefoxPreferences = `user_pref("marionette.port", 0);
user_pref("network.dns.disabled", true);
user_pref("network.trr.mode", 5);
user_pref("network.proxy.type", 0);
user_pref("network.captive-portal-service.enabled", false);
user_pref("network.connectivity-service.enabled", false);
`

// firefox is a headless one. It is driven through Marionette, which is built in, and so needs no geckodriver.
type firefox struct {
	t       *testing.T
	conn    net.Conn
	replies *bufio.Reader
}

func newFirefox(t *testing.T) *firefox {
	program, err := exec.LookPath("firefox-esr")
	require.NoError(t, err, "run .ci/install-clients")
	profile := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(profile, "user.js"), []byte(firefoxPreferences), 0o600))
	command := exec.Command(program, "--headless", "--marionette", "--no-remote", "--profile", profile)
	command.Env = []string{"HOME=" + profile, "PATH=" + os.Getenv("PATH")}
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	command.Stderr = io.Discard // Wait then also waits for its children, which would write to the profile.
	require.NoError(t, command.Start())
	t.Cleanup(func() {
		require.NoError(t, syscall.Kill(-command.Process.Pid, syscall.SIGKILL))
		_ = command.Wait() // It has been killed.
	})

	var port []byte
	require.Eventually(t, func() bool {
		port, _ = os.ReadFile(filepath.Join(profile, "MarionetteActivePort"))
		return len(port) > 0
	}, 4*patience, 20*time.Millisecond)
	conn := must(net.Dial("tcp", "127.0.0.1:"+strings.TrimSpace(string(port))))(t)
	t.Cleanup(func() { _ = conn.Close() })
	require.NoError(t, conn.SetDeadline(time.Now().Add(10*patience)))
	f := &firefox{t, conn, bufio.NewReader(conn)}
	f.read(new(any)) // Its greeting.
	f.call("NewSession", object{"timeouts": object{"implicit": patience.Milliseconds()}})
	return f
}

type object = map[string]any

// read takes one message, which is a length, a colon and JSON.
func (f *firefox) read(into any) {
	var length int
	must(fmt.Fscanf(f.replies, "%d:", &length))(f.t)
	text := make([]byte, length)
	must(io.ReadFull(f.replies, text))(f.t)
	require.NoError(f.t, json.Unmarshal(text, into))
}

// call returns the value of a WebDriver command.
func (f *firefox) call(command string, parameters object) any {
	f.t.Helper()
	request := must(json.Marshal([]any{0, 1, "WebDriver:" + command, parameters}))(f.t)
	must(fmt.Fprintf(f.conn, "%d:%s", len(request), request))(f.t)
	var reply [4]any // A type, an id, an error and a result.
	f.read(&reply)
	require.Nil(f.t, reply[2], "%s %v", command, parameters)
	return reply[3].(object)["value"]
}

// find waits for an element that an XPath picks.
func (f *firefox) find(path string) (id any) {
	f.t.Helper()
	for _, id = range f.call("FindElement", object{"using": "xpath", "value": path}).(object) {
		break
	}
	return id
}

func (f *firefox) see(text string) {
	f.t.Helper()
	f.find(fmt.Sprintf(`//main[@aria-busy="false"][contains(., %q)]`, text))
}

func (f *firefox) typeInto(path, keys string) {
	f.t.Helper()
	f.call("ElementSendKeys", object{"id": f.find(path), "text": keys})
}

func TestClientFirefoxShowsEveryPageAndActs(t *testing.T) {
	const enter = "\ue007"
	server := servertest.Start(t, servertest.Options{Dir: t.TempDir()})
	const api = "/v1" + home
	server.Do("PUT "+api+"/queues/jobs", "").Want(201)
	server.Do("PUT "+api+"/queues/jobs/schedules/nightly", `{"cron":"@daily","timeZone":"Europe/Berlin"}`).Want(201)
	server.Do("POST "+api+"/queues/jobs/send", image).Want(201)
	server.Do("PUT "+api+"/topics/orders", "").Want(201)
	account := must(server.Node.Account(engine.DefaultAccount))(t)
	key, secret, err := account.CreateKey(engine.KeyInfo{Role: engine.RoleAdmin})
	require.NoError(t, err)

	f := newFirefox(t)
	visit := func(place string) { f.call("Navigate", object{"url": server.URL + "/console/#" + place}) }
	visit("/")
	f.typeInto(`//input[@type="password"]`, secret+enter)
	f.typeInto(`//input[@type="search"]`, "job"+enter)
	f.see(image)
	f.call("ElementClick", object{"id": f.find(`//button[.="Settings"]`)})
	f.typeInto(`//input[@name="maxPending"]`, "7"+enter)
	f.find(`//*[@class="notice"]`)
	server.Do("GET "+api+"/queues/jobs", "", "Authorization: Bearer "+secret).Has("settings.maxPending", "7")

	for _, page := range []struct{ place, text string }{
		{home + "/queues/jobs/messages/1-1", "Payload 11 B"},
		{home + "/queues/jobs/schedules", "Wed 2030-01-02 00:00:00"},
		{home + "/queues/jobs/delivery", "Not pushed"},
		{home + "/queues/jobs/properties", "No policy"},
		{home + "/topics", "orders"},
		{home + "/topics/orders", "No subscriptions"},
		{home + "/pushes", "Nothing is pushed"},
		{"/spools", "cap on spools"},
		{"/keys", key.ID},
		{"/audit", "queue.update"},
		{"/cluster", "in no cluster"},
	} {
		visit(page.place)
		f.see(page.text)
	}
}
