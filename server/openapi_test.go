package server_test

import (
	"maps"
	"net/http"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/server/client"
	"github.com/bobbin-queue/bobbin/server/internal/native"
	"github.com/bobbin-queue/bobbin/server/internal/servertest"
)

var (
	pathParameter = regexp.MustCompile(`\{\w+\}`)
	rootRoutes    = []string{"GET /healthz", "GET /readyz", "GET /metrics", "GET /openapi.yaml"}
)

// servedOpenAPI also returns its operations, under the names that native.Routes gives.
func (r rig) servedOpenAPI() (*openapi3.T, map[string]*openapi3.Operation) {
	document := sure(openapi3.NewLoader().LoadFromData([]byte(r.Do("GET /openapi.yaml", "").Want(200).Body)))(r.t)
	operations := map[string]*openapi3.Operation{}
	for path, item := range document.Paths.Map() {
		for method, operation := range item.Operations() {
			operations[method+" "+pathParameter.ReplaceAllString(path, "*")] = operation
		}
	}
	return document, operations
}

func TestOpenAPIIsValidAndHasExactlyTheRoutes(t *testing.T) {
	r := newRig(t, "")
	document, operations := r.servedOpenAPI()
	require.NoError(t, document.Validate(t.Context()))
	require.ElementsMatch(t, append(native.Routes(), rootRoutes...), slices.Collect(maps.Keys(operations)))
	for _, route := range rootRoutes {
		requireAsDocumented(t, operations[route], r.Do(route, "").Want(200))
	}
}

func TestOpenAPIHasEveryFieldOfTheClientsShapes(t *testing.T) {
	document, _ := newRig(t, "").servedOpenAPI()
	for _, shape := range []any{
		client.Error{}, client.Receipt{}, client.AckResult{}, client.Spool{}, client.Queue{}, client.Settings{}, client.RateLimit{}, client.Backoff{},
		client.DeadLetter{}, client.Stats{}, client.StoredMessage{}, client.SearchQuery{}, client.SearchPage{}, client.RedriveTerms{}, client.Redrive{},
		client.HistorySettings{}, client.History{}, client.Gap{}, client.Event{}, client.MessageHistory{}, client.ReplayTerms{}, client.Replay{},
		client.Account{}, client.AccountChange{}, client.Caps{}, client.KeyTerms{}, client.Key{}, client.Identity{}, client.Replication{},
		client.SpoolReplicas{}, client.Member{}, client.Cluster{}, client.Node{}, client.NodeAddress{}, client.NodeChoice{}, client.Removal{}, client.RecoveryPoint{},
		client.Follower{}, client.Following{}, client.Schedule{}, client.Topic{}, client.TopicSettings{}, client.TopicStats{}, client.Subscription{},
		client.SubscriptionTerms{}, client.TopicReplayTerms{}, client.PublishHistory{}, client.Push{}, client.PushTarget{}, client.Act{},
		client.PastPurge{}, client.ErrorGroups{}, client.ErrorGroup{},
		client.PortableMessage{}, client.ExportPage{}, client.ImportBatch{}, client.Declarations{}, client.QueueDeclaration{}, client.TopicDeclaration{},
		client.Assumption{}, client.Difference{}, client.Change{}, client.FieldChange{},
	} {
		var fields []string
		for _, field := range reflect.VisibleFields(reflect.TypeOf(shape)) {
			if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" && name != "-" {
				fields = append(fields, name)
			}
		}
		name := strings.TrimPrefix(reflect.TypeOf(shape).Name(), "Stored")
		require.ElementsMatch(t, fields, slices.Collect(maps.Keys(document.Components.Schemas[name].Value.Properties)), name)
	}
}

func TestRequestsAndRepliesAreAsOpenAPISays(t *testing.T) {
	r := newRigWith(t, servertest.Options{Dir: t.TempDir()}, "")
	document, operations := r.servedOpenAPI()
	for _, schema := range document.Components.Schemas { // Clients must allow for new fields, but none may be missing here.
		if schema.Value.AdditionalProperties.Schema == nil {
			schema.Value.AdditionalProperties.Has = new(false)
		}
	}
	operator := r.user("default", engine.RoleAdmin, "")
	for _, use := range nativeUses {
		if use.route == stopRedrive || strings.HasPrefix(use.route, "DELETE "+accounts+"/*{acme}?") {
			continue // The first would race with its task, and the second end the tour.
		}
		t.Log(use.route)
		account, err := r.Node.Account("acme")
		if err != nil {
			account = r.tenant("acme", acmeNumber, "").Account
		}
		acme, u := tenant{Account: account, home: sure(account.Spool("default"))(t)}, r.user("acme", engine.RoleAdmin, "")
		require.NoError(t, acme.home.ConfigureHistory(t.Context(), func(s *engine.HistorySettings) { s.KeepPayloads = true }))
		_, _ = acme.CreateSpool("side") // It is usually there.
		fill := strings.NewReplacer(append(r.stock(acme, "private"), "{key}", u.id, "*", "")...)
		if strings.Contains(use.who, "o") {
			u = operator
		}
		route, query, _ := strings.Cut(routeNames.ReplaceAllString(use.route, "*"), "?")
		operation := operations[route]
		require.NotNil(t, operation, "openapi.yaml lacks %s", route)
		for pair := range strings.FieldsFuncSeq(query, func(c rune) bool { return c == '&' }) {
			name, _, _ := strings.Cut(pair, "=")
			require.NotNil(t, operation.Parameters.GetByInAndName("query", name), name)
		}
		if strings.HasPrefix(use.body, `{"`) {
			requireFits(t, operation.RequestBody.Value.Content.Get("application/json"), use.body)
		}
		headers := strings.FieldsFunc(fill.Replace(use.header), func(c rune) bool { return c == '\n' })
		got := u.native(fill.Replace(use.route), fill.Replace(use.body), headers...)
		require.Equal(t, use.needsCluster(), got.Status >= http.StatusBadRequest, got.Body)
		requireAsDocumented(t, operation, got)
	}
}

func requireAsDocumented(t *testing.T, operation *openapi3.Operation, got *reply) {
	documented := operation.Responses.Status(got.Status)
	if got.Status >= http.StatusBadRequest {
		documented = operation.Responses.Default()
	}
	require.NotNil(t, documented, "status %d", got.Status)
	for name := range got.Header {
		if strings.HasPrefix(name, "Spooler-") {
			require.Contains(t, documented.Value.Headers, name)
		}
	}
	if len(documented.Value.Content) == 0 {
		require.Empty(t, got.Body)
		return
	}
	contentType := got.Header.Get("Content-Type")
	require.NotNil(t, documented.Value.Content.Get(contentType), contentType)
	for line := range strings.Lines(got.Body) {
		if strings.HasSuffix(contentType, "json") {
			requireFits(t, documented.Value.Content.Get(contentType), line)
		}
	}
}

func requireFits(t *testing.T, media *openapi3.MediaType, text string) {
	var value any
	require.NoError(t, json.Unmarshal([]byte(text), &value))
	require.NoError(t, media.Schema.Value.VisitJSON(value), text)
}
