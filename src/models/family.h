#pragma once

#include <memory>
#include <vector>

#include "formats/recipe.h"
#include "models/import/importer.h"
#include "models/loader.h"
#include "models/registry.h"
#include "models/step.h"

namespace benthic {

// A forward pass, from the tokens to the rows that the output head reads.
class Network {
 public:
  virtual ~Network() = default;
  // Ends with Step::outputs(). It is not called on a network that was made only to plan.
  virtual Rows forward(Step& step) const = 0;
};

// What a file under families/ defines, as `Family NAME_family()`. families/list.inl lists them.
struct Family {
  FamilyNames names;
  // Asks the loader for every weight and store but the output head.
  std::unique_ptr<Network> (*load)(Loader&) = nullptr;
  // config.json to GGUF keys. It also runs before a download, when there are no tensors or constants.
  void (*import_settings)(Importer&) = nullptr;
  void (*import_tensors)(Importer&) = nullptr;
  // Optional: throws for a variant that shares the architecture's name and cannot run. Takes the architecture's keys.
  void (*refuse_variants)(const Metadata&) = nullptr;
  // Optional: brings a GGUF file's tensors to the form that `load` asks for. Takes the architecture's keys.
  void (*rearrange)(Checkpoint&, const Metadata&) = nullptr;
  // Those that `quantize` must spare, besides the ones that every recipe does.
  std::vector<Fragile> fragile_tensors;
};

const std::vector<Family>& families();

}  // namespace benthic
