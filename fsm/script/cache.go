package script

import (
	"container/list"
	"strings"

	"quorill/fsm/command"
	"quorill/fsm/lua"
)

const (
	maxTextBytes = lua.MaxSourceBytes
	// maxCacheBytes is enough for all the scripts that the library counts as warm, except dense ones.
	maxCacheBytes = 32 << 20
)

// A program is a compiled script. It is never changed.
type program struct {
	hash   hash
	text   string
	header header
	code   *lua.Program
	// mayBeRandom is set if the script could call math.random, or a command such as SRANDMEMBER.
	mayBeRandom bool
}

func compile(h hash, text string) (*program, error) {
	p := &program{hash: h, text: text}
	header, source, err := cutHeader(text)
	if err != nil {
		return nil, err
	}
	p.header = header
	p.mayBeRandom = strings.Contains(strings.ToLower(p.text), "rand")
	p.code, err = lua.Compile(source, "@user_script")
	if err != nil {
		return nil, command.Errorf("ERR Error compiling script (new function): %s", err)
	}
	return p, nil
}

func (p *program) sizeBytes() int {
	const overheadBytes = 1 << 10
	return overheadBytes + len(p.text) + p.code.SizeBytes()
}

// isDense reports whether a program takes more of the cache than its script's share of the warm ones.
func (p *program) isDense() bool {
	return p.sizeBytes() > max(len(p.text), minWeightBytes)*(maxCacheBytes/warmWeightBytes)
}

// A cache keeps the programs that were used last. What it holds differs between replicas, so it says
// nothing about which scripts are stored, and no charge may depend on it.
type cache struct {
	// byText spares a client that sends the text with every call the cost of SHA-1.
	byText map[string]*list.Element
	byHash map[hash]*list.Element
	// recent has the programs, with the latest in front.
	recent    list.List
	sizeBytes int
}

func newCache() *cache {
	return &cache{byText: map[string]*list.Element{}, byHash: map[hash]*list.Element{}}
}

// withText and withHash return nil if the program is not there.
func (c *cache) withText(text []byte) *program { return c.use(c.byText[string(text)]) }

func (c *cache) withHash(h hash) *program { return c.use(c.byHash[h]) }

func (c *cache) use(e *list.Element) *program {
	if e == nil {
		return nil
	}
	c.recent.MoveToFront(e)
	return e.Value.(*program)
}

// add keeps a program whose hash is not there.
func (c *cache) add(p *program) {
	e := c.recent.PushFront(p)
	c.byText[p.text] = e
	c.byHash[p.hash] = e
	c.sizeBytes += p.sizeBytes()
	for c.sizeBytes > maxCacheBytes {
		c.remove(c.recent.Back())
	}
}

func (c *cache) remove(e *list.Element) {
	p := c.recent.Remove(e).(*program)
	delete(c.byText, p.text)
	delete(c.byHash, p.hash)
	c.sizeBytes -= p.sizeBytes()
}
