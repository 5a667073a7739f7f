from check_layers import problems


def test_includes_that_break_the_order_are_found(tmp_path):
    files = {
        "CMakeLists.txt": "set(BENTHIC_LAYERS base text models cli)\nset(BENTHIC_LAYERS base models)",
        "src/base/up.h": '#include "cli/fine.h"',
        "src/cli/fine.h": '#include "text/words.h"\n#include <curl/curl.h>',
        "src/models/outside_core.h": '#include "text/words.h"',
        "src/models/linked.cpp": "#include <curl/curl.h>",
        "src/stray/file.h": "",
        "src/text/around.cpp": '#include "../cli/fine.h"',
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    blamed = {line.split(":")[0] for line in problems(tmp_path)}
    assert blamed == files.keys() - {"CMakeLists.txt", "src/cli/fine.h"}
