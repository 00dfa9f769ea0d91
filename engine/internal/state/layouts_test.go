package state

import (
	"reflect"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/index"
	"github.com/bobbin-queue/bobbin/engine/internal/wire"
)

// Other tests compare states by their encodings, which cannot show a field that both leave out.
func TestACheckpointHasEveryFieldOfEveryRecord(t *testing.T) {
	requireStoredWhole(t, (*spoolRecord).code)
	requireStoredWhole(t, (*queueRecord).code)
	requireStoredWhole(t, (*event.Claim).Code)
	requireStoredWhole(t, func(note *index.Note, c *wire.Codec) { codeNote(c, new(event.Seq), note) })
	requireStoredWhole(t, func(s *event.Schedule, c *wire.Codec) {
		s.Template.Priority %= event.MaxPriority
		s.Code(c)
	})
	requireStoredWhole(t, func(record *index.KeyRecord, c *wire.Codec) { codeKey(c, record) })
	requireStoredWhole(t, func(m *storedMessage, c *wire.Codec) {
		if !c.Decoding() {
			m.SetLane(index.NoGroup, 7) // The group's name is stored in place of its id.
		}
		m.code(c, new(storedMessage))
	})
}

func requireStoredWhole[T any](t *testing.T, code func(*T, *wire.Codec)) {
	var written, read T
	fill(reflect.ValueOf(&written).Elem(), new(0))
	encoder := wire.Encoder(nil)
	code(&written, &encoder)
	decoder := wire.Decoder(encoder.Bytes())
	code(&read, &decoder)
	require.NoError(t, decoder.Err())
	require.Equal(t, written, read)
}

// fill gives each field a value of its own, unexported ones too.
func fill(v reflect.Value, last *int) {
	*last++
	v = reflect.NewAt(v.Type(), v.Addr().UnsafePointer()).Elem()
	switch v.Kind() {
	case reflect.Struct:
		for i := range v.NumField() {
			fill(v.Field(i), last)
		}
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 2, 2))
		fallthrough
	case reflect.Array:
		for i := range v.Len() {
			fill(v.Index(i), last)
		}
	case reflect.Map:
		v.Set(reflect.ValueOf(map[string]string{"key": "value"}))
	case reflect.String:
		v.SetString(strconv.Itoa(*last))
	case reflect.Bool:
		v.SetBool(true)
	case reflect.Uint8: // It may be one of a few choices.
		v.SetUint(1)
	default:
		v.Set(reflect.ValueOf(*last).Convert(v.Type()))
	}
}
