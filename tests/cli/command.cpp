#include "command.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <fstream>
#include <iterator>

namespace smelt::test {

std::string smeltPath() { return std::filesystem::read_symlink("/proc/self/exe").replace_filename("smelt"); }

std::string readFile(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file) throw std::runtime_error("cannot read " + path);
  return {std::istreambuf_iterator<char>(file), {}};
}

Result Shell::smelt(const std::string& line, const Words& more) const {
  Words words{smeltPath()};
  std::istringstream stream(line);
  words.insert(words.end(), std::istream_iterator<std::string>(stream), {});
  words.insert(words.end(), more.begin(), more.end());
  std::vector<char*> arguments(words.size() + 1);
  std::ranges::transform(words, arguments.begin(), [](std::string& word) { return word.data(); });

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addchdir_np(&actions, path().c_str());
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "stdout", O_WRONLY | O_CREAT | O_TRUNC, 0600);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "stderr", O_WRONLY | O_CREAT | O_TRUNC, 0600);
  pid_t child = 0;
  const int error = posix_spawn(&child, arguments[0], &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  int status = 0;
  if (error != 0 || waitpid(child, &status, 0) < 0) throw std::runtime_error("cannot run " + words[0]);
  return {WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status), readFile(file("stdout")),
          readFile(file("stderr"))};
}

testing::AssertionResult Shell::refuses(const std::string& line, int status, const Words& parts) const {
  const Result result = smelt(line);
  if (result.status != status) return testing::AssertionFailure() << "status " << result.status << ": " << result.err;
  for (const std::string& part : parts) {
    if (auto found = contains(result.err, part); !found) return found;
  }
  return testing::AssertionSuccess();
}

}  // namespace smelt::test
