struct Span { const char *data; long size; };

struct Sink {
  virtual ~Sink();
  virtual bool put(Span text) = 0;
  virtual long room() const = 0;
  virtual bool isOpen() = 0;
  virtual bool migrate() = 0;
};
