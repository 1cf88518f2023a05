package catalog

import (
	"strings"

	"quorill/fsm/browse"
	"quorill/fsm/command"
	"quorill/fsm/keyspace"
)

// These bound the memory of a request, and the number of series in the metrics.
const (
	// maxQueues applies to each of streams, lists and job queues.
	maxQueues    = 1000
	maxNameBytes = 4 << 20
	// maxMarkers are followed up in one request.
	maxMarkers = 10_000
	// maxMembersRead of their sets are read in one request.
	maxMembersRead = 20_000
)

// A Survey describes the queues that one user may see.
type Survey struct {
	JobQueues []JobQueue `json:"job_queues"`
	Streams   []Stream   `json:"streams"`
	Lists     []List     `json:"lists"`
	// Keys counts those of all types and databases. It is zero if the user may not run DBSIZE.
	Keys int64 `json:"keys"`
	// IsPartial is set if a bound was met.
	IsPartial bool `json:"partial"`
}

// A List is a key of that type.
type List struct {
	DB     int   `json:"db"`
	Key    Name  `json:"key"`
	Length int64 `json:"length"`
}

// A Filter narrows a survey.
type Filter struct {
	// Part must be in a queue's name.
	Part string
	// HidesJobQueueKeys leaves out the lists and streams of which job queues are made.
	HidesJobQueueKeys bool
	// MaxGroups are described, over all streams.
	MaxGroups int
}

// An allowance is what may still be added to an answer.
type allowance struct{ groups, nameBytes int }

// A surveyor makes one Survey.
type surveyor struct {
	Reader
	filter Filter
	survey Survey
	left   allowance
	// skipped has the keys that are listed already, or hidden.
	skipped map[command.Key]bool
}

// Survey finds and describes the queues. A stream or a list whose whole name is given in the filter is found
// whatever the bounds.
func (r Reader) Survey(filter Filter) Survey {
	s := surveyor{
		Reader: r, filter: filter, skipped: map[command.Key]bool{},
		survey: Survey{JobQueues: []JobQueue{}, Streams: []Stream{}, Lists: []List{}},
		left:   allowance{groups: filter.MaxGroups, nameBytes: maxNameBytes},
	}
	for db := range command.Databases {
		s.addStream(command.Key{DB: db, Name: filter.Part})
		s.addList(command.Key{DB: db, Name: filter.Part})
	}
	found, isComplete := r.state.finder.find(r.Tx)
	s.addJobQueues(found.markers.keys)
	for _, key := range found.streams.keys {
		s.addStream(key)
	}
	for _, key := range found.lists.keys {
		s.addList(key)
	}
	s.survey.IsPartial = s.survey.IsPartial || !isComplete || *r.membersLeft == 0
	if r.user.MayRun(r.state.commands.Find([]byte("dbsize"))) {
		s.survey.Keys = countKeys(r.Tx)
	}
	return s.survey
}

// hasRoom reports whether one more may join so many queues of its kind, and notes it if not.
func (s *surveyor) hasRoom(listed int) bool {
	hasRoom := listed < maxQueues && s.left.nameBytes > 0
	s.survey.IsPartial = s.survey.IsPartial || !hasRoom
	return hasRoom
}

func (s *surveyor) wants(key command.Key, commandName string) bool {
	return strings.Contains(key.Name, s.filter.Part) && !s.skipped[key] && s.May(commandName, []byte(key.Name))
}

func (s *surveyor) noteListed(key command.Key) {
	s.skipped[key] = true
	s.left.nameBytes -= len(key.Name)
}

func (s *surveyor) addStream(key command.Key) {
	if !s.wants(key, "q.info") || !s.hasRoom(len(s.survey.Streams)) {
		return
	}
	name := []byte(key.Name)
	if stream := s.streamWithin(key.DB, name, s.Lookup(key.DB, name), &s.left); stream != nil {
		s.survey.Streams = append(s.survey.Streams, *stream)
		s.survey.IsPartial = s.survey.IsPartial || stream.HasMoreGroups
		s.noteListed(key)
	}
}

func (s *surveyor) addList(key command.Key) {
	if !s.wants(key, "llen") || !s.hasRoom(len(s.survey.Lists)) {
		return
	}
	name := []byte(key.Name)
	if v := s.Lookup(key.DB, name); v.Type == keyspace.List {
		s.survey.Lists = append(s.survey.Lists, List{DB: key.DB, Key: NewName(name), Length: browse.Length(s.Tx, v)})
		s.noteListed(key)
	}
}

func (s *surveyor) addJobQueues(markers []command.Key) {
	s.survey.IsPartial = s.survey.IsPartial || len(markers) > maxMarkers
	seen := map[JobQueueID]bool{}
	for _, marker := range markers[:min(len(markers), maxMarkers)] {
		for _, id := range s.discover(marker) {
			if !seen[id] && strings.Contains(id.Prefix+id.Name, s.filter.Part) {
				seen[id] = true
				if !s.hasRoom(len(s.survey.JobQueues)) {
					return
				}
				s.addJobQueue(id)
			}
		}
	}
}

func (s *surveyor) addJobQueue(id JobQueueID) {
	q := s.JobQueue(id)
	if q == nil {
		return
	}
	s.survey.JobQueues = append(s.survey.JobQueues, *q)
	for _, part := range q.Parts {
		s.left.nameBytes -= len(part.Key.Raw)
		if s.filter.HidesJobQueueKeys {
			s.skipped[command.Key{DB: id.DB, Name: string(part.Key.Raw)}] = true
		}
	}
}
