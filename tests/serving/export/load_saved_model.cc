// Loads a SavedModel with the loader that TF Serving uses, and runs every signature.
//
//   load_saved_model MODEL CALLS OP_LIBRARY...
//
// Reads TensorProtos from CALLS/SIGNATURE.INPUT.in and writes CALLS/SIGNATURE.OUTPUT.out.

#include <dlfcn.h>

#include <iostream>

#include "tensorflow/cc/saved_model/loader.h"

namespace tf = tensorflow;

void Check(const absl::Status& status) {
  if (status.ok()) return;
  std::cerr << status.message() << "\n";
  std::exit(1);
}

void Run(tf::Session& session, const tf::SignatureDef& signature, const std::string& prefix) {
  std::vector<std::pair<std::string, tf::Tensor>> feeds;
  for (const auto& [name, info] : signature.inputs()) {
    tf::TensorProto proto;
    Check(tf::ReadBinaryProto(tf::Env::Default(), prefix + name + ".in", &proto));
    if (!feeds.emplace_back(info.name(), tf::Tensor()).second.FromProto(proto)) std::exit(1);
  }
  std::vector<std::string> names, fetches;
  for (const auto& [name, info] : signature.outputs()) {
    names.push_back(name);
    fetches.push_back(info.name());
  }
  std::vector<tf::Tensor> outputs;
  Check(session.Run(feeds, fetches, {}, &outputs));
  for (size_t i = 0; i < outputs.size(); ++i) {
    tf::TensorProto proto;
    outputs[i].AsProtoField(&proto);
    Check(tf::WriteBinaryProto(tf::Env::Default(), prefix + names[i] + ".out", proto));
  }
}

int main(int argc, char** argv) {
  // TF Serving has tensorflow-text's ops linked in.
  for (int i = 3; i < argc; ++i) {
    if (dlopen(argv[i], RTLD_LAZY)) continue;
    std::cerr << dlerror() << "\n";
    return 1;
  }
  tf::SavedModelBundle bundle;
  Check(tf::LoadSavedModel(tf::SessionOptions(), tf::RunOptions(), argv[1], {"serve"}, &bundle));
  for (const auto& [name, signature] : bundle.GetSignatures()) {
    if (name.rfind("__", 0) == 0) continue;
    Run(*bundle.session, signature, std::string(argv[2]) + "/" + name + ".");
  }
}
