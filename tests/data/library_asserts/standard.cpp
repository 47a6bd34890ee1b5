#include <cassert>
#include <condition_variable>
#include <filesystem>
#include <fstream>
#include <future>
#include <mutex>
#include <regex>
#include <sstream>
#include <string>
#include <thread>

namespace fs = std::filesystem;

static bool is_there(const fs::path& path) { std::error_code error; return fs::exists(path, error); }
static bool consume(std::string& text) { std::string taken(std::move(text)); return !taken.empty(); }
static bool ends_well(std::string& text) { return *text.rbegin() == '.'; }
static bool end_well(std::string& text) { *text.rbegin() = '.'; return true; }
static bool pause_briefly() { std::this_thread::sleep_for(std::chrono::seconds(1)); return true; }
static std::string shown(int number) { std::ostringstream out; out << number << ' ' << std::flush; return out.str(); }

void streams(std::ifstream& in, std::ofstream& out, std::stringstream& both, const char* name, char* byte) {
  assert(in.is_open() && out.is_open() && in.rdbuf()->is_open());  // none
  assert(in.good() && !in.fail() && in && in.gcount() == 0 && out.width() == 0 && out.fill() == ' ');  // none
  assert(in.peek() == '#' && in.tellg() == 0 && out.tellp() == 0 && both.rdbuf()->in_avail() > 0);  // none
  assert(both.str() == shown(4));  // none
  assert(std::ifstream(name).good());  // none
  assert(std::ofstream(name).good());  // changes-state
  assert(in.seekg(0));  // changes-state
  assert(in.ignore());  // changes-state
  assert(in.get(*byte));  // changes-state
  assert(in >> std::ws);  // changes-state
  assert(out.write(name, 1));  // changes-state
  assert(out.width(4) == 0);  // changes-state
  assert((in.close(), true));  // changes-state
  assert((both.str(""), true));  // changes-state
}

void strings(std::string& text, std::string& other, char* buffer, std::size_t* used) {
  assert(text.find('x') && text.compare(other) && text.at(0) == text.back() && *text.begin() == *text.data());  // none
  assert(("<" + text + other).size() > std::to_string(4).size() && std::stoi(text) > 0);  // none
  assert(ends_well(text));  // none
  assert(end_well(text));  // changes-state
  assert(std::stoi(text, used) > 0);  // changes-state
  assert(text.copy(buffer, 4) == 4);  // changes-state
  assert(consume(text));  // changes-state
  assert((text += other).size());  // changes-state
  assert((text.swap(other), true));  // changes-state
}

void files(fs::path& path, std::error_code& error) {
  assert(fs::exists(path) && fs::is_directory(path) && fs::file_size(path) > 0 && !fs::is_empty(path));  // none
  assert(is_there(path));  // none
  assert(path.has_filename() && path.extension() == ".c" && fs::current_path() == fs::absolute(path / "x"));  // none
  assert(fs::exists(path, error));  // changes-state
  assert(fs::create_directories(path));  // changes-state
  assert(fs::remove(path));  // changes-state
  assert((fs::current_path(path), true));  // changes-state
  assert((fs::last_write_time(path, {}), true));  // changes-state
  assert(!path.replace_extension(".o").empty());  // changes-state
}

void threads(std::thread& worker, std::condition_variable& changed) {
  assert(worker.joinable() && worker.get_id() != std::this_thread::get_id());  // none
  assert(std::thread::hardware_concurrency() > 0);  // none
  assert(pause_briefly());  // changes-state
  assert((changed.notify_all(), true));  // changes-state
  assert((worker.join(), true));  // changes-state
}

static bool keep(std::mutex& mutex) { return std::unique_lock<std::mutex>(mutex).release(); }

void questions(std::future<int>& result, const std::string& text, const std::regex& pattern, std::mutex& mutex) {
  assert(result.wait_for(std::chrono::seconds(0)) == std::future_status::ready);  // unknown
  assert(std::regex_match(text, pattern));  // none
  assert(keep(mutex));  // unknown
}
