; The Windows installer, for one account. `windows.sh installer` defines VERSION, BUNDLE and INSTALLER.
Target amd64-unicode
ManifestDPIAware true
RequestExecutionLevel user
SetCompressor /SOLID lzma
SetCompressorDictSize 64

Name "gazescreen ${VERSION}"
OutFile "${INSTALLER}"
InstallDir "$LOCALAPPDATA\Programs\gazescreen"

!include LogicLib.nsh
!include MUI2.nsh
!define REGISTRY_KEY "Software\Microsoft\Windows\CurrentVersion\Uninstall\gazescreen"
!define APPLICATION "$INSTDIR\gazescreen-app.exe"
!define MUI_WELCOMEPAGE_TEXT "This installs gazescreen for your account, in place of any earlier \
    version. Patients' data is not touched.$\r$\n$\r$\nThe licences of gazescreen and of all that it \
    includes are put in its folder."
!define MUI_FINISHPAGE_RUN "${APPLICATION}"
!define MUI_UNCONFIRMPAGE_TEXT_TOP "This removes the program. Your workspaces, with the patients' \
    data, are kept."
!insertmacro MUI_PAGE_WELCOME
!insertmacro MUI_PAGE_INSTFILES
!insertmacro MUI_PAGE_FINISH
!insertmacro MUI_UNPAGE_CONFIRM
!insertmacro MUI_UNPAGE_INSTFILES
!insertmacro MUI_LANGUAGE English

; A running program cannot be opened for writing. Taking its files away could end a visit.
!macro RequireClosed PROGRAM
    ${DoWhile} ${FileExists} "${PROGRAM}"
        ClearErrors
        FileOpen $0 "${PROGRAM}" a
        ${IfNot} ${Errors}
            FileClose $0
            ${Break}
        ${EndIf}
        ${If} ${Cmd} `MessageBox MB_RETRYCANCEL "Close gazescreen first." /SD IDCANCEL IDCANCEL`
            Abort "gazescreen is still running."
        ${EndIf}
    ${Loop}
!macroend

; By name, since someone may have put a workspace in this folder.
!macro RemoveProgram
    !insertmacro RequireClosed "${APPLICATION}"
    !insertmacro RequireClosed "$INSTDIR\gazescreen.exe"
    RMDir /r "$INSTDIR\_internal"
    RMDir /r "$INSTDIR\licences"
    Delete "${APPLICATION}"
    Delete "$INSTDIR\gazescreen.exe"
!macroend

Section
    !insertmacro RemoveProgram
    SetOutPath "$INSTDIR"
    File /r "${BUNDLE}/*"
    WriteUninstaller "$INSTDIR\uninstall.exe"
    CreateShortcut /NoWorkingDir "$SMPROGRAMS\gazescreen.lnk" "${APPLICATION}"
    WriteRegStr HKCU "${REGISTRY_KEY}" DisplayName "gazescreen"
    WriteRegStr HKCU "${REGISTRY_KEY}" DisplayVersion "${VERSION}"
    WriteRegStr HKCU "${REGISTRY_KEY}" DisplayIcon "${APPLICATION}"
    WriteRegStr HKCU "${REGISTRY_KEY}" UninstallString '"$INSTDIR\uninstall.exe"'
    WriteRegDWORD HKCU "${REGISTRY_KEY}" NoModify 1
    WriteRegDWORD HKCU "${REGISTRY_KEY}" NoRepair 1
SectionEnd

Section Uninstall
    !insertmacro RemoveProgram
    Delete "$SMPROGRAMS\gazescreen.lnk"
    Delete "$INSTDIR\uninstall.exe"
    RMDir "$INSTDIR"
    DeleteRegKey HKCU "${REGISTRY_KEY}"
SectionEnd
