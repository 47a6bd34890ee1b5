struct device { int position; };
struct driver {
  int (*advance)(struct device *);
  int (*is_ready)(struct device *);
  int (*rewind)(struct device *);
  int (*extension)(struct device *);
};
