use super::*;
use crate::project::testing::{expect, project};

const TURN_OFF: &str =
    "<ItemDefinitionGroup><CudaCompile><GPUDebugInfo>false</GPUDebugInfo></CudaCompile></ItemDefinitionGroup>";
const SOURCE: &str = r#"<ItemGroup><CudaCompile Include="k.cu"/></ItemGroup>"#;

/// A project whose first line lists `configurations` and imports the usual files. `body` starts on line 2.
fn vcxproj(configurations: &str, body: &str) -> String {
    let listed: String =
        configurations.split(' ').map(|it| format!("<ProjectConfiguration Include='{it}'/>")).collect();
    format!(
        r#"<Project><ItemGroup>{listed}</ItemGroup><Import Project="$(VCTargetsPath)\Microsoft.Cpp.Default.props"/>{}
{body}
<Import Project="$(VCTargetsPath)\Microsoft.Cpp.targets"/></Project>"#,
        r#"<Import Project="$(VCTargetsPath)\BuildCustomizations\CUDA 12.1.props"/>"#
    )
}

fn diagnosis_with(settings: &Settings, files: &[(&str, &str)]) -> String {
    let folder = project(files);
    let top = paths::real(folder.path());
    let survey = crate::project::survey::of(&top, settings).unwrap();
    let line = |unit: &Unit| {
        let at = unit.cause.at.as_ref().map(|at| format!(" {at}")).unwrap_or_default();
        let configuration = unit.configuration.as_ref().filter(|it| *it != "Debug").map(|it| format!(" in {it}"));
        format!("{}{} {:?}{at}", unit.file.display(), configuration.unwrap_or_default(), unit.cause.kind)
    };
    let lines: Vec<_> = survey.units.iter().map(line).chain(survey.gaps.into_iter().map(|gap| gap.what)).collect();
    lines.join("; ").replace(&format!("{}/", top.display()), "")
}

fn diagnosis(body: &str, others: &[(&str, &str)]) -> String {
    let text = vcxproj("Debug|x64 Release|x64", body.trim_start_matches('\u{feff}'));
    diagnosis_with(&Settings::default(), &[&[("a.vcxproj", &*text)], others].concat())
}

fn shared(settings: &str) -> String {
    format!("<ItemDefinitionGroup><CudaCompile>{settings}</CudaCompile></ItemDefinitionGroup>{SOURCE}")
}

#[test]
fn the_last_setting_counts_and_is_pointed_at() {
    let off = "<GPUDebugInfo>false</GPUDebugInfo>";
    let cases = [
        ("", "k.cu None"),
        ("\n<gpudebuginfo>\n False\n</gpudebuginfo>", "k.cu SwitchedOff a.vcxproj:3"),
        ("\n<GPUDebugInfo/>", "k.cu SwitchedOff a.vcxproj:3"),
        (&format!("{off}<GPUDebugInfo>true</GPUDebugInfo>"), "k.cu None"),
        (&format!("<!-- {off} -->"), "k.cu None"),
        (&format!("{off}<GenerateLineInfo>true</GenerateLineInfo>"), "k.cu SwitchedOff a.vcxproj:2"),
        (&format!("{off}<AdditionalOptions>-Xcompiler \"/W3 /Zi\" --device-debug</AdditionalOptions>"), "k.cu None"),
        (
            &format!("{off}<AdditionalOptions>-I&quot;a -G b\\\\&quot;</AdditionalOptions>"),
            "k.cu SwitchedOff a.vcxproj:2",
        ),
        (
            &format!("{off}<AdditionalOptions>-G</AdditionalOptions>\n<AdditionalOptions>-O0</AdditionalOptions>"),
            "k.cu Overwritten a.vcxproj:3",
        ),
        (
            &format!(
                "{off}<AdditionalOptions>-G</AdditionalOptions><AdditionalOptions>-O0 %(AdditionalOptions)</AdditionalOptions>"
            ),
            "k.cu None",
        ),
        ("<AdditionalOptions>-w\n-dopt=on</AdditionalOptions>", "k.cu Undone a.vcxproj:3"),
        ("<AdditionalOptions>-Xptxas -O3</AdditionalOptions>", "k.cu Refused a.vcxproj:2"),
        ("<AdditionalOptions>$(More)</AdditionalOptions>", "k.cu None"),
        (&format!("{off}\n<AdditionalOptions>$(More)</AdditionalOptions>"), "k.cu Unknown a.vcxproj:3"),
        (&format!("{off}\n<AdditionalOptions>-I$(More)</AdditionalOptions>"), "k.cu SwitchedOff a.vcxproj:2"),
        ("<GPUDebugInfo>$([System.Math]::Max(1, 2))</GPUDebugInfo>", "k.cu Unknown a.vcxproj:2"),
        ("<GPUDebugInfo>maybe</GPUDebugInfo>", "k.cu Unknown a.vcxproj:2"),
        ("<GPUDebugInfo Condition=\"'$(Outside)' == '1'\">true</GPUDebugInfo>", "k.cu None"),
    ];
    expect(&cases, |text| diagnosis(&shared(text.trim_start_matches('\u{feff}')), &[]));
}

#[test]
fn conditions_are_true_false_or_unknown() {
    let (holds, fails, unknown) = ("k.cu SwitchedOff a.vcxproj:2", "k.cu None", "k.cu Unknown a.vcxproj:2");
    let cases = [
        ("'$(Configuration)|$(Platform)'=='debug|X64'", holds),
        ("'$(Configuration)|$(Platform)'=='Debug|Win32'", fails),
        ("$(Configuration) != Release AND !('a' == 'b' Or 10 &lt; 9)", holds),
        ("'true' or 'a' == 'b' and 'false'", holds),
        ("'yes' == 'True'", holds),
        ("$(Configuration.ToLower().Contains('debug'))", holds),
        ("'$(Configuration.StartsWith('Rel'))' == 'true'", fails),
        ("Exists('.\\K.CU') and HasTrailingSlash('$(ProjectDir)')", holds),
        ("Exists('gone.txt') or Exists('')", fails),
        ("'%(GPUDebugInfo)' == 'true'", holds),
        ("Exists('C:\\x')", unknown),
        ("'$(Outside)' == ''", unknown),
        ("'$(Outside)' == '' and 1 == 2", fails),
        ("'$(Outside)' == '' or 1 == 1.0", holds),
        ("'é' ==", unknown),
        ("'$(Open == 'é", unknown),
        (&"(!".repeat(100_000), unknown),
        (&"$(a.Contains(".repeat(50_000), unknown),
    ];
    let setting =
        |text: &str| format!("<GPUDebugInfo Condition=\"{}\">false</GPUDebugInfo>", text.replace('\u{feff}', ""));
    expect(&cases, |text| diagnosis(&shared(&setting(text)), &[]));
}

#[test]
fn properties_come_first_and_items_last() {
    let by_property = shared("<GPUDebugInfo>$(G)</GPUDebugInfo>");
    let doubling = "<G>$(G)$(G)x</G>".repeat(80);
    let cases: [(&str, &str); _] = [
        (&format!("{by_property}\n<PropertyGroup><G>false</G></PropertyGroup>"), "k.cu SwitchedOff a.vcxproj:3"),
        (&format!("{by_property}<PropertyGroup><G Condition=\"'$(G)'==''\">true</G></PropertyGroup>"), "k.cu None"),
        (
            &format!("{by_property}<PropertyGroup>{doubling}</PropertyGroup>"),
            "a.vcxproj:2: the project takes over 2000000 steps",
        ),
        (&format!("{SOURCE}\n{TURN_OFF}"), "k.cu SwitchedOff a.vcxproj:3"),
        (
            &format!(
                "{by_property}<Choose><When Condition='false'/><When Condition='true'><PropertyGroup><G>true</G>\
                 </PropertyGroup></When><Otherwise><PropertyGroup><G>false</G></PropertyGroup></Otherwise></Choose>"
            ),
            "k.cu None",
        ),
        (&format!("{SOURCE}<PropertyGroup><Configuration>Release</Configuration></PropertyGroup>"), "k.cu None"),
        (
            &format!("{SOURCE}<Target><ItemGroup>\n<CudaCompile GPUDebugInfo='false'/></ItemGroup></Target>"),
            "k.cu Unknown a.vcxproj:3",
        ),
    ];
    expect(&cases, |text| diagnosis(text, &[]));
}

#[test]
fn each_file_has_settings_of_its_own() {
    let cases = [
        (
            "<CudaCompile Include='k.cu'/><CudaCompile Include='.\\SRC\\é b.cu'>\n<GPUDebugInfo>false</GPUDebugInfo></CudaCompile>",
            "k.cu None; Src/É b.cu SwitchedOff a.vcxproj:3",
        ),
        (
            "<CudaCompile Include='**\\*.CU'/>\n<CudaCompile Update='src/*' GPUDebugInfo='false'/>",
            "Src/É b.cu SwitchedOff a.vcxproj:3; k.cu None",
        ),
        ("<CudaCompile Include='k.cu;src\\É%20b.cu' Exclude='K.cu'/>", "Src/É b.cu None"),
        ("<CudaCompile Include='**/*.cu'/><CudaCompile Remove='src\\*.cu'/>", "k.cu None"),
        ("<CudaCompile Include='k.cu'><ExcludedFromBuild>true</ExcludedFromBuild></CudaCompile>", ""),
        ("<CudaCompile Include='k.cu' GPUDebugInfo='false' Condition='$(Outside)'/>", "k.cu Unknown a.vcxproj:2"),
        ("<CudaCompile Include='C:\\work\\k.cu;$(Outside)\\j.cu'/>", "C:/work/k.cu None; …/j.cu None"),
        ("<None Include='k.cu'/>", ""),
        (
            "<CustomBuild Include='k.cu'><Command>\"$(CUDA_PATH)\\bin\\nvcc.exe\" -G %(FullPath)</Command></CustomBuild>",
            "k.cu None",
        ),
        (
            "<CustomBuild Include='k.cu'>\n<Command>nvcc -lineinfo -o $(IntDir)k.obj %(FullPath)</Command></CustomBuild>",
            "k.cu LineinfoOnly a.vcxproj:3",
        ),
        ("<CustomBuild Include='k.cu'><Command>compile.bat</Command></CustomBuild>", "k.cu Unknown a.vcxproj:2"),
    ];
    expect(&cases, |text| diagnosis(&format!("<ItemGroup>{text}</ItemGroup>"), &[("Src/É b.cu", "")]));
}

#[test]
fn property_sheets_are_followed() {
    let off = format!("<Project>\n{TURN_OFF}</Project>");
    let chain =
        r#"<Project><Import Project="$(MSBuildThisFileDirectory)OFF.props"/><Import Project="chain.props"/></Project>"#;
    let sheets = [("Sheets/off.props", &*off), ("Sheets/chain.props", chain), ("CUDA 9.0.props", &off)];
    let cases = [
        (r#"<Import Project="sheets\Chain.props"/>"#, "k.cu SwitchedOff Sheets/off.props:2"),
        (r#"<Import Project="$(ProjectDir)sheets\*.props"/>"#, "k.cu SwitchedOff Sheets/off.props:2"),
        (
            r#"<Import Project="$([MSBuild]::GetPathOfFileAbove('off.props', 'Sheets'))"/>"#,
            "k.cu SwitchedOff Sheets/off.props:2",
        ),
        (r#"<Import Project="CUDA 9.0.props"/>"#, "k.cu SwitchedOff CUDA 9.0.props:2"),
        (
            r#"<ImportGroup Condition="$(Configuration)==Release"><Import Project="Sheets\off.props"/></ImportGroup>"#,
            "k.cu None",
        ),
        (r#"<Import Project="Sheets\off.props" Condition="$(Outside)"/>"#, "k.cu Unknown a.vcxproj:2"),
        (r#"<Import Project="gone.props" Condition="Exists('gone.props')"/>"#, "k.cu None"),
        (r#"<Import Project="$(UserRootDir)\Microsoft.Cpp.$(Platform).user.props"/>"#, "k.cu None"),
        (r#"<Import Project="$(VCTargetsPath)\BuildCustomizations\masm.props"/>"#, "k.cu None"),
        (r#"<Import Project="D:\libraries\cv.props"/>"#, "k.cu Unknown a.vcxproj:2"),
        (&format!(r#"<Import Project="gone.props"/>{}"#, TURN_OFF.replace("false", "true")), "k.cu None"),
    ];
    expect(&cases, |text| diagnosis(&format!("{text}{SOURCE}"), &sheets));
    assert_eq!(diagnosis(SOURCE, &[("Directory.Build.props", &off)]), "k.cu None");
    assert_eq!(diagnosis(SOURCE, &[("directory.build.targets", &off)]), "k.cu SwitchedOff directory.build.targets:2");
    let bare = format!("<Project>{SOURCE}</Project>");
    assert_eq!(diagnosis_with(&Settings::default(), &[("a.vcxproj", &bare)]), "k.cu Unknown a.vcxproj:1");
}

#[test]
fn only_the_configuration_named_debug_has_it_by_default() {
    let on = TURN_OFF.replace("false", "true");
    let cases = [
        ("", "NeverRequested a.vcxproj:2"),
        (&on, "None"),
        (&format!("\n{}", on.replace("CudaCompile", "CudaLink")), "LinkOnly a.vcxproj:3"),
        ("\n<PropertyGroup><GPUDebugInfo>true</GPUDebugInfo></PropertyGroup>", "UnreadVariable a.vcxproj:3"),
        (&format!("\n{}", on.replace("GPUDebugInfo", "GenerateLineInfo")), "LineinfoOnly a.vcxproj:3"),
    ];
    let diagnose = |body: &str, others: &[(&str, &str)]| {
        let text = vcxproj("Debug_CUDA|x64 ReleaseWithDebugInfo|x64", &format!("{SOURCE}{body}"));
        diagnosis_with(&Settings::default(), &[&[("a.vcxproj", &*text)], others].concat())
            .replace("k.cu in Debug_CUDA ", "")
    };
    expect(&cases, |body| diagnose(body, &[]));
    assert_eq!(
        diagnose("", &[("Directory.Build.props", &format!("<Project>{on}</Project>"))]),
        "Overwritten a.vcxproj:1"
    );
}

#[test]
fn configurations_are_chosen_and_platforms_told_apart() {
    let off_on_win32 = TURN_OFF.replacen('>', " Condition='$(Platform)==$(Odd)'>", 1);
    let text = vcxproj("Debug|Win32 Debug|x64 Release|x64", &format!("{SOURCE}{off_on_win32}"));
    let diagnose = |configuration: Option<&str>, odd: &str| {
        let (configuration, definitions) = (configuration.map(String::from), vec![("odd".into(), odd.into())]);
        diagnosis_with(&Settings { configuration, definitions, ..Settings::default() }, &[("a.vcxproj", &text)])
    };
    assert_eq!(diagnose(None, "ARM64"), "k.cu None");
    assert_eq!(diagnose(None, "Win32"), "k.cu in Debug|Win32 SwitchedOff a.vcxproj:2; k.cu in Debug|x64 None");
    assert_eq!(diagnose(Some("debug|x64"), "Win32"), "k.cu None");
    assert_eq!(diagnose(Some("Release"), "Win32"), "k.cu in Release NeverRequested a.vcxproj:2");
    assert_eq!(
        diagnose(Some("Fast"), ""),
        "a.vcxproj has no Fast configuration: choose one of Debug|Win32, Debug|x64, Release|x64 with --build-type"
    );
}

#[test]
fn a_file_that_is_no_project_is_named() {
    let diagnose = |text: &str| diagnosis_with(&Settings::default(), &[("a.vcxproj", text)]);
    assert!(
        diagnose("<Project><CudaCompile></Project>").starts_with("cannot read a.vcxproj: expected 'CudaCompile' tag")
    );
    assert_eq!(diagnose("<Cuda/>"), "cannot read a.vcxproj: it holds <Cuda> in place of <Project>");
    assert_eq!(diagnose("<Project><ClCompile>"), "");
    let deep = format!("{}{}", "<Cuda>".repeat(100_000), "</Cuda>".repeat(100_000));
    assert!(diagnose(&deep).starts_with("cannot read a.vcxproj: "));
}
