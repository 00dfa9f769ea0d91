package servertest

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/require"
)

// Do makes a request. Its line is like "GET /healthz", and each header like "Name: value".
func (s *Server) Do(line, body string, headers ...string) *Reply {
	s.t.Helper()
	return s.Go(line, body, headers...)()
}

// Go starts a request as Do does, and returns a function that waits for its reply.
func (s *Server) Go(line, body string, headers ...string) (wait func() *Reply) {
	s.t.Helper()
	method, target, _ := strings.Cut(line, " ")
	request, err := http.NewRequest(method, s.URL+target, strings.NewReader(body))
	require.NoError(s.t, err)
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ":")
		request.Header.Add(name, strings.TrimSpace(value))
	}
	var response *http.Response
	done := make(chan error, 1)
	go func() {
		var err error
		response, err = s.client.Do(request) //nolint:bodyclose // newReply closes it.
		done <- err
	}()
	return func() *Reply {
		s.t.Helper()
		require.NoError(s.t, <-done, line)
		return newReply(s.t, line, response)
	}
}

// Conn is a bare connection, for what an HTTP client would not send.
type Conn struct {
	*net.TCPConn
	t     testing.TB
	input *bufio.Reader
}

// Dial returns a connection that is closed when the test ends.
func (s *Server) Dial() *Conn {
	s.t.Helper()
	return Dial(s.t, s.Addr)
}

// Dial is for a test that runs a listener of its own.
func Dial(t testing.TB, addr string) *Conn {
	t.Helper()
	conn, err := net.Dial("tcp", addr)
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	require.NoError(t, conn.SetDeadline(time.Now().Add(patience)))
	return &Conn{TCPConn: conn.(*net.TCPConn), t: t, input: bufio.NewReader(conn)}
}

// Head writes out a request up to its body, adding only a Host header.
func Head(line string, headers ...string) string {
	return strings.Join(append([]string{line + " HTTP/1.1", "Host: bobbin.test"}, headers...), "\r\n") + "\r\n\r\n"
}

// Send writes text as it is.
func (c *Conn) Send(text string) *Conn {
	c.t.Helper()
	_, err := io.WriteString(c.TCPConn, text)
	require.NoError(c.t, err)
	return c
}

// Reply reads the next reply.
func (c *Conn) Reply() *Reply {
	c.t.Helper()
	response, err := http.ReadResponse(c.input, nil)
	require.NoError(c.t, err)
	return newReply(c.t, "a bare request", response)
}

// Rest reads until the server closes the connection.
func (c *Conn) Rest() string {
	c.t.Helper()
	rest, err := io.ReadAll(c.input)
	require.NoError(c.t, err)
	return string(rest)
}

// Reply is a whole response.
type Reply struct {
	Status int
	Header http.Header
	Body   string

	t       testing.TB
	request string
}

func newReply(t testing.TB, request string, response *http.Response) *Reply {
	t.Helper()
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return &Reply{Status: response.StatusCode, Header: response.Header, Body: string(body), t: t, request: request}
}

// Want fails the test unless the reply has the status.
func (r *Reply) Want(status int) *Reply {
	r.t.Helper()
	require.Equal(r.t, status, r.Status, "%.200s was answered with %.500s", r.request, r.Body)
	return r
}

// JSON returns the value at a path such as "items.0.name", or nil if there is
// none. The empty path is the whole body.
func (r *Reply) JSON(path string) (value any) {
	r.t.Helper()
	require.NoError(r.t, json.Unmarshal([]byte(r.Body), &value), "%.500s", r.Body)
	for step := range strings.FieldsFuncSeq(path, func(c rune) bool { return c == '.' }) {
		object, _ := value.(map[string]any)
		array, _ := value.([]any)
		value = object[step]
		if index, err := strconv.Atoi(step); err == nil && 0 <= index && index < len(array) {
			value = array[index]
		}
	}
	return value
}

// Text returns the string that must be at a path.
func (r *Reply) Text(path string) string {
	r.t.Helper()
	text, ok := r.JSON(path).(string)
	require.True(r.t, ok, "no string at %s in %.500s", path, r.Body)
	return text
}

// Has fails the test unless the value at a path equals the JSON text want.
func (r *Reply) Has(path, want string) *Reply {
	r.t.Helper()
	got, err := json.Marshal(r.JSON(path))
	require.NoError(r.t, err)
	require.JSONEq(r.t, want, string(got), "at %q in the reply to %.200s", path, r.request)
	return r
}
